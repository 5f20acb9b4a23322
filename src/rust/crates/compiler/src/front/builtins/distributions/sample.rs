//! `sample()` and `sample.int()`.

use ergodic_math::Distribution;

use super::formula::{INF, formula};
use super::{Args, Builtin};
use crate::front::{Array, Attrs, Class, Context, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Facts, Routine, Source, Stmt, Storage, Var};

pub const BUILTINS: &[Builtin] = &[
    Builtin::random("sample", "x size replace? prob", sample),
    Builtin::random("sample.int", "n size replace? prob useHash!", |cx, args| {
        let n = args.value(cx, "n")?;
        let n = cx.only_number(n, "length(n) == 1L is not TRUE")?;
        Ok(positions(cx, args, n)?.into())
    }),
];

/// The largest population that R accepts.
const LARGEST: f64 = 4.5e15;

fn sample(cx: &mut Context, args: &Args) -> Res<Value> {
    let x = match args.value(cx, "x")? {
        Value::Array(x) if x.is_factor() => x.clone(),
        x => cx.atomic(x)?,
    };
    // One number, from 1 up, stands for the whole numbers up to it.
    let is_numeric =
        matches!(x.mode, Mode::Integer | Mode::Double) && x.attrs.class.is_transparent();
    let (zero, one, is_numeric) = (cx.int(0), cx.int(1), cx.bool(is_numeric));
    let is_single = cx.eq(x.len, one);
    let is_number = cx.and(is_single, is_numeric);
    let (number, len) = (cx.at_or_na(&x, zero, is_number), cx.widen(x.len));
    let (least, infinity) = (cx.float(1.0), cx.float(INF));
    let tests = [cx.le(least, number), cx.lt(number, infinity)];
    let is_range = tests.into_iter().fold(is_number, |all, test| cx.and(all, test));

    let n = cx.select(is_range, number, len);
    let positions = positions(cx, args, n)?;
    if cx.as_bool(is_range) == Some(true) {
        return Ok(positions.into());
    }
    let elements = cx.map(x.mode, &[&positions], |cx, position| {
        let index = cx.truncate(position[0]);
        let index = cx.plus_int(index, -1);
        let index = cx.select(is_range, zero, index);
        let element = cx.at(&x, index);
        cx.select(is_range, position[0], element)
    });
    let names = match cx.as_bool(is_range) {
        None if !x.attrs.names.is_none() => Names::Unknown,
        _ => cx.gather_names(&x.attrs.names, &positions),
    };
    let class = if x.attrs.class.is_transparent() { Class::Plain } else { x.attrs.class.clone() };
    Ok(elements.with_attrs(Attrs { class, ..Attrs::named(names) }).into())
}

/// The 1-based positions that are drawn from a population whose size is the Float `n`.
fn positions(cx: &mut Context, args: &Args, n: Var) -> Res<Array> {
    let replace = args.flag(cx, "replace", false)?;
    let (zero, largest) = (cx.float(0.0), cx.float(LARGEST));
    for is_in_range in [cx.le(zero, n), cx.le(n, largest)] {
        cx.insist(is_in_range, "invalid first argument")?;
    }
    let size = args.get("size").cloned().unwrap_or_else(|| cx.double(n));
    let size = cx.length_from(&size, "invalid 'size' argument")?;
    let (population, none) = (cx.truncate(n), cx.int(0));
    let (is_empty, has_some) = (cx.le(size, none), cx.lt(none, population));
    let is_possible = cx.or(is_empty, has_some);
    cx.insist(is_possible, "invalid first argument")?;
    if !replace {
        let fits = cx.le(size, population);
        cx.insist(fits, "cannot take a sample larger than the population when 'replace = FALSE'")?;
    }

    let most = cx.facts(n).hi.floor().clamp(1.0, LARGEST);
    let is_huge = cx.facts(n).lo > f64::from(i32::MAX);
    let mode = if is_huge { Mode::Double } else { Mode::Integer };
    cx.effects.draws += 1;
    let weights = match args.non_null("prob") {
        Some(weights) => Some(weights_of(cx, weights, population, size, replace)?),
        None if replace || cx.known(size) == Some(1) => {
            let n = cx.widen(population);
            let source = Source::Distribution(Distribution::Index);
            let facts = Facts::whole(1.0, most);
            return Ok(cx.generate(mode, size, |cx, _| cx.draw(source, vec![n], facts)));
        }
        None => None,
    };
    let out = cx.buffer(Storage::Scratch, Facts::whole(0.0, most - 1.0));
    let input = weights.as_ref().map_or(out, |weights| cx.buffer_of(weights));
    let routine = Routine::Sample { replace, weighted: weights.is_some() };
    cx.push(Stmt::Routine { routine, out, out_len: size, input, input_len: population });
    Ok(cx.generate(mode, size, |cx, index| {
        let (offset, one) = (cx.load(out, index), cx.float(1.0));
        cx.add(offset, one)
    }))
}

/// The weights, once they are checked to allow a sample of this size.
fn weights_of(
    cx: &mut Context,
    weights: &Value,
    population: Var,
    size: Var,
    replace: bool,
) -> Res<Array> {
    const TOO_FEW: &str = "too few positive probabilities";
    let weights = cx.numeric(weights)?;
    cx.insist_equal(weights.len, population, "incorrect number of probabilities")?;
    check_weights(cx, &weights, ["NA in probability vector", "negative probability", TOO_FEW])?;
    if !replace && cx.facts(size).hi > 1.0 {
        let positive = cx.sum_over(weights.len, |cx, index| {
            let weight = cx.at(&weights, index);
            formula(cx, &[weight], |weight| weight[0].gt(0.0).select(1.0, 0.0))
        });
        let size = cx.widen(size);
        let suffice = cx.le(size, positive);
        cx.insist(suffice, TOO_FEW)?;
    }
    Ok(weights.bare())
}

/// The sum of some weights. The messages are for a weight that is not finite, for one that is
/// negative, and for a sum of zero.
pub fn check_weights(cx: &mut Context, weights: &Array, messages: [&str; 3]) -> Res<Var> {
    let (total, least) =
        (cx.reduce(Binary::Add, weights, false), cx.reduce(Binary::Min, weights, false));
    let (zero, infinity, size) = (cx.float(0.0), cx.float(INF), cx.abs(total));
    let tests = [cx.lt(size, infinity), cx.le(zero, least), cx.lt(zero, total)];
    for (test, message) in tests.into_iter().zip(messages) {
        cx.insist(test, message)?;
    }
    Ok(total)
}
