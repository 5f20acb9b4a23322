//! The multinomial distribution.

use super::binomial::Binomial;
use super::formula::formula;
use super::sample::check_weights;
use super::{Args, Builtin};
use crate::front::{Attrs, Context, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Facts};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("dmultinom", "x size prob log?", density).from("stats"),
    Builtin::random("rmultinom", "n size prob", draws).from("stats"),
];

fn density(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, weights) = (args.numeric(cx, "x")?, args.numeric(cx, "prob")?);
    cx.insist_equal(x.len, weights.len, "x[] and prob[] must be equal length vectors.")?;
    let message = "probabilities must be finite, non-negative and not all 0";
    let total = check_weights(cx, &weights, [message; 3])?;

    let counts = cx.map(Mode::Double, &[&x], |cx, x| {
        // R truncates towards zero, so it takes anything above -1.5 for a count.
        formula(cx, x, |x| x[0].le(-1.5).select(-1.0, (x[0] + 0.5).floor().max(0.0)))
    });
    let (zero, least) = (cx.float(0.0), cx.reduce(Binary::Min, &counts, false));
    let are_counts = cx.le(zero, least);
    cx.insist(are_counts, "'x' must be non-negative")?;
    let size = cx.reduce(Binary::Add, &counts, false);
    if let Some(given) = args.non_null("size") {
        let given = cx.only_number(given, "the condition has length > 1")?;
        cx.insist_equal(given, size, "size != sum(x), i.e. one is wrong")?;
    }

    let kernel = cx.sum_over(x.len, |cx, index| {
        let (count, weight) = (cx.at(&counts, index), cx.at(&weights, index));
        formula(cx, &[count, weight], |at| at[0].times(at[1].log()))
    });
    let orderings = cx.sum_over(x.len, |cx, index| {
        let count = cx.at(&counts, index);
        formula(cx, &[count], |count| (count[0] + 1.0).lgamma())
    });
    let log = formula(cx, &[kernel, total, size, orderings], |parts| {
        let [kernel, total, size, orderings] = std::array::from_fn(|at| parts[at]);
        kernel - size * total.log() + ((size + 1.0).lgamma() - orderings)
    });
    let result = if args.flag(cx, "log", false)? { log } else { cx.exp(log) };
    Ok(cx.double(result))
}

/// Each cell is a binomial draw from the trials that the cells before it have left.
fn draws(cx: &mut Context, args: &Args) -> Res<Value> {
    let columns = args.value(cx, "n")?;
    let columns = cx.length_from(columns, "invalid first argument 'n'")?;
    let size = args.value(cx, "size")?;
    let message = "invalid second argument 'size'";
    let size = cx.only_number(size, message)?;
    let (zero, limit) = (cx.float(0.0), cx.float(f64::from(i32::MAX)));
    for is_in_range in [cx.le(zero, size), cx.le(size, limit)] {
        cx.insist(is_in_range, message)?;
    }
    let size = formula(cx, &[size, limit], |at| at[0].floor().max(0.0).min(at[1]));
    let weights = args.numeric(cx, "prob")?;
    let messages =
        ["NA in probability vector", "negative probability", "no positive probabilities"];
    check_weights(cx, &weights, messages)?;

    // Each cell's share of the weight from there on. Summing backwards makes the last exactly 1.
    let rows = weights.len;
    let shares = cx.allocate(rows);
    cx.accumulate(rows, &[(zero, Facts::UNKNOWN)], |cx, step, later| {
        let last = cx.plus_int(rows, -1);
        let row = cx.sub(last, step);
        let weight = cx.at(&weights, row);
        let rest = cx.add(later[0], weight);
        let share = formula(cx, &[weight, rest], |at| at[0].eq(0.0).select(0.0, at[0] / at[1]));
        cx.store(shares, row, share);
        vec![rest]
    });

    let len = cx.area(&[rows, columns]);
    let cells = cx.allocate(len);
    let facts = Facts::whole(0.0, cx.facts(size).hi.max(0.0));
    cx.effects.draws += 1;
    let column = |cx: &mut Context, column| {
        cx.accumulate(rows, &[(size, Facts::UNKNOWN)], |cx, row, left| {
            let share = cx.load(shares, row);
            let count =
                formula(cx, &[left[0], share], |at| Binomial { size: at[0], prob: at[1] }.draw());
            let index = cx.flat_index(&[rows, columns], &[row, column]);
            cx.store(cells, index, count);
            vec![cx.sub(left[0], count)]
        });
    };
    cx.each(columns, column);
    cx.buf_mut(cells).facts = facts;
    let attrs = Attrs::shaped(vec![rows, columns], vec![weights.attrs.names.clone(), Names::None]);
    Ok(cx.buffered(Mode::Integer, cells, len).with_attrs(attrs).into())
}
