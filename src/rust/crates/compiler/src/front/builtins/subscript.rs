//! Subscripts: from whatever is in the brackets to positions, and from those to elements.
//!
//! A run-time subscript could be zero, negative or out of range, and each would change the length
//! of the result. The code assumes that it is none of these, unless it is compiled to be general.

use std::rc::Rc;

use crate::front::{Array, Context, Data, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Facts, MAX_LEN, NA, Op, Unary, Var};

/// A run-time string is looked up among at most this many names, and gets its name from as many.
const MAX_SEARCHED: usize = 1024;

/// What a subscript selects along one dimension.
pub struct Positions {
    /// Counted from 1. Unless `in_range`, any may be NA or past the end.
    pub array: Array,
    pub in_range: bool,
    /// It selects everything, in order.
    pub is_all: bool,
}

impl Context<'_> {
    /// The positions that a subscript selects among `extent` elements with these names.
    /// With `may_extend`, positions past the end are expected.
    pub fn positions(
        &mut self,
        subscript: &Value,
        extent: Var,
        names: &Names,
        may_extend: bool,
    ) -> Res<Positions> {
        let index = match subscript {
            Value::Empty => {
                let one = self.float(1.0);
                let array = self.sequence(Mode::Integer, one, 1, extent);
                return Ok(Positions { array, in_range: true, is_all: true });
            }
            Value::Array(factor) if factor.is_factor() => factor.bare(),
            _ => self.atomic(subscript)?.bare(),
        };
        let (array, is_positive) = match index.mode {
            Mode::Text => (self.match_names(&index, names)?, true),
            Mode::Logical => (self.masked(&index, extent), true),
            _ => self.numbered(index, extent)?,
        };
        let in_range = self.assume_in_range(&array, extent, is_positive, may_extend);
        Ok(Positions { array, in_range, is_all: false })
    }

    /// The 0-based Int for a position, and a Bool: whether it is among `extent` elements.
    pub fn locate(&mut self, position: Var, extent: Var) -> (Var, Var) {
        let whole = self.truncate(position);
        let index = self.plus_int(whole, -1);
        let (above, below) = if self.exact_int(position).is_some() {
            let zero = self.int(0);
            (self.le(zero, index), self.lt(index, extent))
        } else {
            let (one, past) = (self.float(1.0), self.plus_int(extent, 1));
            let past = self.widen(past);
            (self.le(one, position), self.lt(position, past))
        };
        (index, self.and(above, below))
    }

    /// Whether code may take it that all the positions are in range.
    fn assume_in_range(
        &mut self,
        positions: &Array,
        extent: Var,
        is_positive: bool,
        may_extend: bool,
    ) -> bool {
        let facts = self.facts_of(positions);
        if self.known(positions.len) == Some(0)
            || !facts.nan && facts.lo >= 1.0 && facts.hi < self.facts(extent).lo + 1.0
        {
            return true;
        }
        if self.has_constant_elements(positions) && (facts.nan || self.known(extent).is_some()) {
            return false;
        }
        let all = |cx: &mut Self, test: &dyn Fn(&mut Self, Var) -> Var| {
            if let Data::Sequence { from, .. } = positions.data {
                let (zero, end) = (cx.int(0), cx.plus_int(positions.len, -1));
                let last = cx.at(positions, end);
                let (first_holds, last_holds) = (test(cx, from), test(cx, last));
                let (both, is_empty) =
                    (cx.and(first_holds, last_holds), cx.le(positions.len, zero));
                return cx.or(both, is_empty);
            }
            let any_fails = cx.any(positions, |cx, position| {
                let holds = test(cx, position);
                cx.not(holds)
            });
            cx.not(any_fails)
        };
        let fits = all(self, &|cx, position| cx.locate(position, extent).1);
        if self.decided(fits) == Some(true) || (!may_extend && self.assume(fits)) {
            return true;
        }
        if !is_positive {
            let are_positive = all(self, &|cx, position| {
                let one = cx.float(1.0);
                let is_below = cx.lt(position, one);
                cx.not(is_below)
            });
            self.check_or(are_positive, crate::front::Failure::Assumption, Vec::new());
        }
        false
    }

    /// Positions for a numeric subscript, and whether they are known to be NA or at least 1.
    fn numbered(&mut self, index: Array, extent: Var) -> Res<(Array, bool)> {
        let facts = self.facts_of(&index);
        if facts.lo >= 1.0 {
            return Ok((index, true));
        }
        if let Some(positions) = self.without_one(&index, extent) {
            return Ok((positions, true));
        }
        if let Some(positions) = self.numbered_constants(&index, extent) {
            return Ok((positions, true));
        }
        let is_odd = |cx: &Self, var| {
            cx.facts(var).hi < 1.0 || matches!(cx.op(var), Op::Unary(Unary::Neg, _))
        };
        let has_odd =
            matches!(&index.data, Data::Scalars(vars) if vars.iter().any(|&var| is_odd(self, var)));
        if self.may_assume && facts.hi >= 1.0 && !has_odd {
            return Ok((index, false));
        }
        // R takes -Inf for NA, not for a position to leave out.
        let (minus_one, lowest) = (self.float(-1.0), self.float(f64::NEG_INFINITY));
        let index = self.map(index.mode, &[&index], |cx, it| {
            let is_infinite = cx.eq(it[0], lowest);
            cx.na_if(is_infinite, it[0])
        });
        let excludes = if facts.lo > -1.0 {
            self.bool(false)
        } else {
            self.any(&index, |cx, it| cx.le(it, minus_one))
        };
        let positions = self.fork(excludes, |cx, excludes| {
            Ok(if excludes { cx.excluding(&index, extent)? } else { cx.without_zeros(&index) }
                .into())
        })?;
        Ok(((*self.numeric(&positions)?).clone(), true))
    }

    /// `x[-k]`, whose length is known.
    fn without_one(&mut self, index: &Array, extent: Var) -> Option<Array> {
        let negative = self.is_scalar(index).then(|| self.nth(index, 0))?;
        if self.facts(negative).hi > -1.0 && !matches!(self.op(negative), Op::Unary(Unary::Neg, _))
        {
            return None;
        }
        let dropped = self.neg(negative);
        let (dropped, exists) = self.locate(dropped, extent);
        let len = self.plus_int(extent, -1);
        let is_inner = self.as_int(dropped).is_some_and(|at| at != 0)
            && dropped != len
            && self.known(len).is_some();
        if is_inner || !self.assume(exists) {
            return None;
        }
        Some(if self.as_int(dropped) == Some(0) || dropped == len {
            let from = self.float(if dropped == len { 1.0 } else { 2.0 });
            self.sequence(Mode::Integer, from, 1, len)
        } else {
            self.generate(Mode::Integer, len, |cx, index| {
                let (is_before, same, next) =
                    (cx.lt(index, dropped), cx.plus_int(index, 1), cx.plus_int(index, 2));
                let position = cx.select(is_before, same, next);
                cx.widen(position)
            })
        })
    }

    fn numbered_constants(&mut self, index: &Array, extent: Var) -> Option<Array> {
        let values = self.constants(index).filter(|all| !all.contains(&f64::NEG_INFINITY))?;
        let is_zero = |x: f64| x.abs() < 1.0;
        let positions: Vec<_> = if values.iter().all(|&x| is_zero(x) || x >= 1.0 || x.is_nan()) {
            values.iter().copied().filter(|&x| !is_zero(x)).collect()
        } else if values.iter().all(|&x| x < 1.0) {
            let mut kept = vec![true; self.known(extent)?];
            for at in values.iter().filter_map(|&x| (-x as usize).checked_sub(1)) {
                kept.get_mut(at).into_iter().for_each(|keep| *keep = false);
            }
            (1..=kept.len())
                .filter(|&position| kept[position - 1])
                .map(|position| position as f64)
                .collect()
        } else {
            return None;
        };
        Some(self.numbers(Mode::Integer, &positions))
    }

    fn without_zeros(&mut self, index: &Array) -> Array {
        self.positions_where(index.len, |cx, at, _| {
            let (position, one) = (cx.at(index, at), cx.float(1.0));
            let is_zero = cx.lt(position, one);
            (cx.not(is_zero), cx.max(position, one))
        })
    }

    fn excluding(&mut self, index: &Array, extent: Var) -> Res<Array> {
        let (zero, one) = (self.float(0.0), self.float(1.0));
        let is_mixed = self.any(index, |cx, it| {
            let is_negative = cx.lt(it, one);
            cx.not(is_negative)
        });
        let ok = self.not(is_mixed);
        self.insist(ok, "only 0's may be mixed with negative subscripts")?;
        let kept = self.allocate(extent);
        self.each(extent, |cx, at| cx.store(kept, at, one));
        self.each(index.len, |cx, at| {
            let negative = cx.at(index, at);
            let dropped = cx.neg(negative);
            let (dropped, exists) = cx.locate(dropped, extent);
            cx.when(exists, |cx| cx.store(kept, dropped, zero));
        });
        Ok(self.positions_where(extent, |cx, at, position| {
            let keep = cx.load(kept, at);
            (cx.eq(keep, one), position)
        }))
    }

    fn masked(&mut self, mask: &Array, extent: Var) -> Array {
        if self.known(mask.len) == Some(0) {
            return self.numbers(Mode::Integer, &[]);
        }
        if let (Some(tests), Some(extent)) = (self.constants(mask), self.known(extent)) {
            let tests = tests.iter().cycle().take(extent.max(tests.len())).zip(1..);
            let chosen = tests
                .filter(|pair| *pair.0 != 0.0)
                .map(|(test, at)| if test.is_nan() { NA } else { f64::from(at) });
            return self.numbers(Mode::Integer, &chosen.collect::<Vec<_>>());
        }
        if mask.len == extent
            && let Some(positions) = self.indexed_positions(mask)
        {
            return positions;
        }
        let (zero, longer) = (self.int(0), self.max(mask.len, extent));
        let is_empty = self.eq(mask.len, zero);
        let len = if mask.len == extent { extent } else { self.select(is_empty, zero, longer) };
        self.positions_where(len, |cx, at, position| {
            let test = cx.recycled(mask, at, len);
            let (is_na, holds) = cx.truth(test);
            (cx.or(is_na, holds), cx.na_if(is_na, position))
        })
    }

    /// Runs `choose` on each 0-based index below `count`, and its position as a Float. It gives
    /// a Bool and a number, and the result has the numbers whose Bools are true.
    pub fn positions_where(
        &mut self,
        count: Var,
        mut choose: impl FnMut(&mut Self, Var, Var) -> (Var, Var),
    ) -> Array {
        let (buf, zero) = (self.allocate(count), self.int(0));
        let mut facts = Facts::NONE;
        let (mut certain, mut is_static) = (Vec::new(), self.short(count).is_some());
        let most = Facts::whole(0.0, self.facts(count).hi.min(MAX_LEN as f64));
        let len = self.accumulate(count, &[(zero, most)], |cx, index, found| {
            let position = cx.plus_int(index, 1);
            let position = cx.widen(position);
            let (is_chosen, value) = choose(cx, index, position);
            cx.store(buf, found[0], value);
            facts = facts.join(cx.facts(value));
            match cx.as_bool(is_chosen) {
                Some(is_chosen) => certain.extend(is_chosen.then_some(value)),
                None => is_static = false,
            }
            let more = cx.plus_int(found[0], 1);
            vec![cx.select(is_chosen, more, found[0])]
        })[0];
        self.buf_mut(buf).facts = facts;
        if is_static {
            self.vector(Mode::Integer, certain)
        } else {
            self.buffered(Mode::Integer, buf, len)
        }
    }

    /// The position of each string among the names, or NA.
    fn match_names(&mut self, strings: &Array, names: &Names) -> Res<Array> {
        let names = match names {
            Names::None => Rc::new(self.texts(&[""; 0])),
            Names::Known(names) => names.clone(),
            Names::Unknown => return Err(self.unknown_names()),
        };
        let blank = self.code("");
        if let (Some(wanted), Some(codes)) = (self.constants(strings), self.constants(&names)) {
            let named =
                codes.iter().enumerate().rev().filter(|pair| *pair.1 != blank && !pair.1.is_nan());
            let table: rustc_hash::FxHashMap<_, _> =
                named.map(|(at, code)| (code.to_bits(), at as f64 + 1.0)).collect();
            let positions: Vec<_> = wanted
                .iter()
                .map(|code| table.get(&code.to_bits()).copied().unwrap_or(NA))
                .collect();
            return Ok(self.numbers(Mode::Integer, &positions));
        }
        let Some(count) = self.known(names.len).filter(|&count| count <= MAX_SEARCHED) else {
            return Err(self.obstacle("it looks up a run-time string among very many names"));
        };
        Ok(self.map(Mode::Integer, &[strings], |cx, wanted| {
            (0..count).rev().fold(cx.float(NA), |later, at| {
                let (name, position) = (cx.nth(&names, at), cx.float(at as f64 + 1.0));
                let is_here = cx.eq(wanted[0], name);
                if cx.as_float(name) == Some(blank) {
                    later
                } else {
                    cx.select(is_here, position, later)
                }
            })
        }))
    }

    pub fn unknown_names(&self) -> crate::front::Stop {
        self.obstacle("it needs names that depend on run-time values")
    }

    /// The 0-based Int for the `at`th of the positions, and a Bool: whether it exists.
    pub fn selected(&mut self, positions: &Positions, at: Var, extent: Var) -> (Var, Var) {
        if positions.is_all {
            return (at, self.bool(true));
        }
        let position = self.at(&positions.array, at);
        let (index, exists) = self.locate(position, extent);
        (index, if positions.in_range { self.bool(true) } else { exists })
    }

    /// The element at a 0-based Int if it `exists`, and otherwise NA.
    pub fn at_or_na(&mut self, array: &Array, index: Var, exists: Var) -> Var {
        match self.as_bool(exists) {
            Some(true) => return self.at(array, index),
            Some(false) => return self.float(NA),
            None => {}
        }
        self.open_block(Vec::new());
        let element = self.at(array, index);
        let (block, na) = (self.close_block(), self.float(NA));
        self.join(exists, block, Vec::new(), &[(element, na)])[0]
    }

    /// As `recycled`, for an array that may be empty.
    pub fn recycled_or_na(&mut self, array: &Array, index: Var, len: Var) -> Var {
        if array.len == len {
            return self.at(array, index);
        }
        let zero = self.int(0);
        let (index, exists) = (self.rem(index, array.len), self.lt(zero, array.len));
        self.at_or_na(array, index, exists)
    }

    /// Runs code that sets no variable, if a Bool holds.
    pub fn when(&mut self, test: Var, then: impl FnOnce(&mut Self)) {
        if self.as_bool(test) != Some(false) {
            self.open_block(Vec::new());
            then(self);
            let block = self.close_block();
            self.join(test, block, Vec::new(), &[]);
        }
    }

    /// The elements at some positions, without attributes.
    pub fn gather(&mut self, array: &Array, positions: &Positions) -> Array {
        if positions.is_all {
            return array.bare();
        }
        if self.short(positions.array.len).is_none()
            && self.has_constant_elements(&positions.array)
            && let Some(values) = self.constants(array)
            && let Some(wanted) = self.constants(&positions.array)
        {
            let element =
                |&position: &f64| *values.get((position as usize).wrapping_sub(1)).unwrap_or(&NA);
            return self.numbers(array.mode, &wanted.iter().map(element).collect::<Vec<_>>());
        }
        self.generate(array.mode, positions.array.len, |cx, at| {
            let (index, exists) = cx.selected(positions, at, array.len);
            cx.at_or_na(array, index, exists)
        })
    }

    /// As `gather`, at positions that have not been checked.
    pub fn gather_or_na(&mut self, array: &Array, positions: &Array) -> Array {
        self.gather(array, &Positions { array: positions.bare(), in_range: false, is_all: false })
    }

    /// The names at some positions. Those that would take real work at run time are unknown.
    pub fn gather_names(&mut self, names: &Names, positions: &Array) -> Names {
        let Names::Known(known) = names else { return names.clone() };
        let is_cheap = self.is_scalar(positions)
            && self.known(known.len).is_some_and(|len| len <= MAX_SEARCHED);
        let is_fixed = self.has_constant_elements(positions) && self.has_constant_elements(known);
        if !is_cheap && !is_fixed {
            return Names::Unknown;
        }
        Names::Known(Rc::new(self.gather_or_na(known, positions)))
    }

    /// As `gather_names`, for a subscript.
    pub fn selected_names(&mut self, names: &Names, positions: &Positions) -> Names {
        if positions.is_all { names.clone() } else { self.gather_names(names, &positions.array) }
    }
}
