//! Sorting and searching. Long tables are searched by bisection, so nothing here is quadratic.

use super::{Args, Builtin};
use crate::front::{Array, Context, Res, Value};
use crate::host::Mode;
use crate::ir::{Facts, NA, Op, Routine, Stmt, Storage, Unary, Var, ascending};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("order", "... na.last? decreasing method", order),
    Builtin::pure("match", "x table nomatch incomparables!", find),
    Builtin::pure("count_below", "x sorted or_equal?", |cx, args| {
        let (x, sorted) = (args.numeric(cx, "x")?, args.numeric(cx, "sorted")?);
        let or_equal = args.flag(cx, "or_equal", false)?;
        let counts = cx.map(Mode::Integer, &[&x], |cx, x| {
            let count = cx.count_while(&sorted, |cx, element| {
                if or_equal { cx.le(element, x[0]) } else { cx.lt(element, x[0]) }
            });
            let (count, is_na) = (cx.widen(count), cx.is_nan(x[0]));
            cx.na_if(is_na, count)
        });
        Ok(counts.into())
    })
    .from("ergodic"),
    Builtin::pure("identical", "x y", identical),
];

impl Context<'_> {
    /// The 0-based positions of the keys in ascending order: stable, and NaN last.
    fn ordering(&mut self, keys: &Array) -> Array {
        if let Some(keys) = self.constants(keys) {
            let mut order: Vec<_> = (0..keys.len()).collect();
            order.sort_by(|&a, &b| ascending(keys[a], keys[b]));
            let order: Vec<_> = order.into_iter().map(|at| at as f64).collect();
            return self.numbers(Mode::Integer, &order);
        }
        let facts = Facts::below(self.facts(keys.len));
        let (input, out) = (self.buffer_of(keys), self.buffer(Storage::Scratch, facts));
        let (routine, len) = (Routine::Order, keys.len);
        self.push(Stmt::Routine { routine, out, out_len: len, input, input_len: len });
        self.buffered(Mode::Integer, out, len)
    }

    /// The elements at 0-based positions that are in range.
    fn permuted(&mut self, x: &Array, positions: &Array) -> Array {
        if let Some((values, positions)) = self.constants(x).zip(self.constants(positions)) {
            let values: Vec<_> = positions.iter().map(|&at| values[at as usize]).collect();
            return self.numbers(x.mode, &values);
        }
        self.map(x.mode, &[positions], |cx, position| {
            let index = cx.truncate(position[0]);
            cx.at(x, index)
        })
    }

    /// An Int: how many elements pass a test that holds of the first ones and of no others.
    fn count_while(&mut self, sorted: &Array, mut test: impl FnMut(&mut Self, Var) -> Var) -> Var {
        let most = self.facts(sorted.len).hi.min(Facts::LENGTH.hi);
        let (zero, two, counts) = (self.int(0), self.int(2), Facts::whole(0.0, most));
        let halvings = self.int(i64::from(u64::BITS - (most as u64).leading_zeros()));
        let (is_some, last) = (self.lt(zero, sorted.len), self.plus_int(sorted.len, -1));
        let steps = self.select(is_some, halvings, zero);
        let inits = [(zero, counts), (sorted.len, counts)];
        let bounds = self.accumulate(steps, &inits, |cx, _, bounds| {
            let (sum, is_open) = (cx.add(bounds[0], bounds[1]), cx.lt(bounds[0], bounds[1]));
            let middle = cx.div(sum, two);
            let index = cx.min(middle, last);
            let element = cx.at(sorted, index);
            let (passes, above) = (test(cx, element), cx.plus_int(middle, 1));
            let rises = cx.and(is_open, passes);
            vec![cx.select(rises, above, bounds[0]), cx.select(rises, bounds[1], middle)]
        });
        bounds[0]
    }

    /// A Bool: whether they are equal, or both NA, or both NaN.
    fn are_alike(&mut self, a: Var, b: Var) -> Var {
        let [a_is_na, b_is_na] = [a, b].map(|x| {
            let is_na = self.emit(Op::Unary(Unary::IsNa, x));
            self.indicator(is_na)
        });
        let tests = [self.is_nan(a), self.is_nan(b), self.eq(a_is_na, b_is_na)];
        let are_missing = tests.into_iter().fold(self.bool(true), |all, test| self.and(all, test));
        let are_equal = self.eq(a, b);
        self.or(are_equal, are_missing)
    }

    /// The position of the first element that is like `x`, by a look at each.
    fn scan(&mut self, x: Var, table: &Array, otherwise: Var) -> Var {
        let facts =
            self.facts(otherwise).join(Facts::whole(1.0, self.facts(table.len).hi.max(1.0)));
        self.accumulate(table.len, &[(otherwise, facts)], |cx, step, later| {
            let position = cx.sub(table.len, step);
            let (index, position) = (cx.plus_int(position, -1), cx.widen(position));
            let element = cx.at(table, index);
            let is_here = cx.are_alike(x, element);
            vec![cx.select(is_here, position, later[0])]
        })[0]
    }
}

fn order(cx: &mut Context, args: &Args) -> Res<Value> {
    if !args.flag(cx, "na.last", true)? {
        return Err(cx.obstacle("only `na.last = TRUE` compiles"));
    }
    let (keys, decreasing) = (args.dots(), args.numeric_or(cx, "decreasing", 0.0)?);
    if cx.at_most(decreasing.len, keys.len().max(1)).is_none_or(|len| len == 0) {
        return Err(cx.obstacle("its argument `decreasing` is not TRUE or FALSE for each key"));
    }
    // A stable sort by each key in turn, from the last, leaves ties in the order of the next.
    let mut positions: Option<Array> = None;
    for (at, key) in keys.iter().enumerate().rev() {
        let key = match &key.value {
            Value::Array(factor) if factor.is_factor() => factor.bare(),
            value => cx.numeric(value)?.bare(),
        };
        let (index, count) = (cx.int(at as i64), cx.int(keys.len() as i64));
        let flag = cx.recycled(&decreasing, index, count);
        let (is_na, descends) = cx.truth(flag);
        let is_known = cx.not(is_na);
        cx.insist(is_known, "'decreasing' elements must be TRUE or FALSE")?;
        let key = cx.map(Mode::Double, &[&key], |cx, x| {
            let x = cx.detach(x[0]);
            let negated = cx.neg(x);
            cx.select(descends, negated, x)
        });
        positions = Some(match positions {
            None => cx.ordering(&key),
            Some(earlier) => {
                cx.insist_equal(key.len, earlier.len, "argument lengths differ")?;
                let key = cx.permuted(&key, &earlier);
                let order = cx.ordering(&key);
                cx.permuted(&earlier, &order)
            }
        });
    }
    let (positions, one) =
        (positions.unwrap_or_else(|| cx.numbers(Mode::Integer, &[])), cx.float(1.0));
    Ok(cx.map(Mode::Integer, &[&positions], |cx, at| cx.add(at[0], one)).into())
}

fn find(cx: &mut Context, args: &Args) -> Res<Value> {
    let mut operand = |formal| args.value(cx, formal).and_then(|value| cx.atomic_or_labels(value));
    let (x, table) = (operand("x")?, operand("table")?);
    let mode = x.mode.max(table.mode);
    let (x, table) = (cx.coerce(&x.bare(), mode)?, cx.coerce(&table.bare(), mode)?);
    let otherwise = args.numeric_or(cx, "nomatch", NA)?;
    let otherwise = cx.only_number(&Value::Array(otherwise), "invalid 'nomatch' argument")?;
    let otherwise = cx.emit(Op::Unary(Unary::Trunc, otherwise));
    if cx.short(table.len).is_some() || cx.is_scalar(&x) && !cx.has_constant_elements(&table) {
        return Ok(cx.map(Mode::Integer, &[&x], |cx, x| cx.scan(x[0], &table, otherwise)).into());
    }
    let order = cx.ordering(&table);
    let sorted = cx.permuted(&table, &order);
    let may_be_missing = cx.facts_of(&table).nan && cx.facts_of(&x).nan;
    let [of_na, of_nan] = [NA, f64::NAN].map(|missing| {
        let missing = cx.float(missing);
        if may_be_missing { cx.scan(missing, &table, otherwise) } else { otherwise }
    });
    let positions = cx.map(Mode::Integer, &[&x], |cx, x| {
        let place = cx.count_while(&sorted, |cx, element| cx.lt(element, x[0]));
        let (exists, one) = (cx.lt(place, table.len), cx.float(1.0));
        let [candidate, index] = [&sorted, &order].map(|it| cx.at_or_na(it, place, exists));
        let (is_found, position) = (cx.eq(candidate, x[0]), cx.add(index, one));
        let (is_na, is_nan) = (cx.emit(Op::Unary(Unary::IsNa, x[0])), cx.is_nan(x[0]));
        let of_missing = cx.select(is_na, of_na, of_nan);
        let otherwise = cx.select(is_nan, of_missing, otherwise);
        cx.select(is_found, position, otherwise)
    });
    Ok(positions.into())
}

fn identical(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, y) = match (args.value(cx, "x")?, args.value(cx, "y")?) {
        (Value::Array(x), Value::Array(y)) => (x, y),
        (Value::Null, other) | (other, Value::Null) => {
            return Ok(cx.truth_value(matches!(other, Value::Null)));
        }
        _ => return Err(cx.obstacle("it compares something other than vectors")),
    };
    if [x, y].iter().any(|it| !it.attrs.class.is_plain() || !it.attrs.dimnames.is_empty()) {
        return Err(cx.obstacle("it compares attributes"));
    }
    if (x.mode == Mode::Text) != (y.mode == Mode::Text) || x.attrs.dim.len() != y.attrs.dim.len() {
        return Ok(cx.truth_value(false));
    }
    // Where branches meet, a type may be wider than R's.
    if x.mode != y.mode {
        return Err(cx.obstacle("it compares numbers of different types").mend("Use `==`."));
    }
    let mut all = cx.bool(x.attrs.names.is_none() == y.attrs.names.is_none());
    let mut pairs = vec![(x.clone(), y.clone())];
    if let (Value::Array(a), Value::Array(b)) =
        (cx.names_value(&x.attrs.names)?, cx.names_value(&y.attrs.names)?)
    {
        pairs.push((a, b));
    }
    for (&a, &b) in x.attrs.dim.iter().zip(&y.attrs.dim).chain([(&x.len, &y.len)]) {
        let are_equal = cx.eq(a, b);
        all = cx.and(all, are_equal);
    }
    for (a, b) in pairs {
        let count = cx.min(a.len, b.len);
        all = cx.accumulate(count, &[(all, Facts::UNKNOWN)], |cx, index, all| {
            let (a, b) = (cx.at(&a, index), cx.at(&b, index));
            let are_alike = cx.are_alike(a, b);
            vec![cx.and(all[0], are_alike)]
        })[0];
    }
    Ok(cx.logical(all))
}
