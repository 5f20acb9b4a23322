//! Making arrays and reading their elements. Short arrays are scalars and their loops unroll;
//! long ones are buffers. Builtins that use these functions need not know which they have.

use std::sync::Arc;

use super::{Array, Attrs, Context, Data, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Buf, Facts, MAX_LEN, Storage, Var};

/// An array of at most this many elements, known at compile time, is held in scalars.
pub const SHORT: usize = 16;

/// Up to this many scalars are picked among by selections, and more by way of memory.
const SELECTED: usize = 4;

impl Context<'_> {
    pub fn scalar(&mut self, mode: Mode, var: Var) -> Array {
        self.vector(mode, vec![var])
    }

    pub fn vector(&mut self, mode: Mode, vars: Vec<Var>) -> Array {
        let len = self.int(vars.len() as i64);
        let data = if vars.len() > SHORT {
            Data::Buffer(self.spill(&vars))
        } else {
            Data::Scalars(vars.into())
        };
        Array::new(mode, len, data)
    }

    pub fn numbers(&mut self, mode: Mode, values: &[f64]) -> Array {
        if values.len() <= SHORT {
            let vars = values.iter().map(|&value| self.float(value)).collect();
            return self.vector(mode, vars);
        }
        let len = self.int(values.len() as i64);
        let step = values[1] - values[0];
        let is_sequence = (step == 0.0 || step.abs() == 1.0 && values[0].fract() == 0.0)
            && values.windows(2).all(|pair| pair[1] - pair[0] == step);
        let data = if is_sequence && values[0].abs() < MAX_LEN as f64 {
            Data::Sequence { from: self.float(values[0]), by: step as i64 }
        } else {
            Data::Buffer(self.constant_buffer(values.into()))
        };
        Array::new(mode, len, data)
    }

    pub fn double(&mut self, var: Var) -> Value {
        self.scalar(Mode::Double, var).into()
    }

    /// An R logical from a Bool.
    pub fn logical(&mut self, test: Var) -> Value {
        let var = self.indicator(test);
        self.scalar(Mode::Logical, var).into()
    }

    pub fn truth_value(&mut self, value: bool) -> Value {
        let test = self.bool(value);
        self.logical(test)
    }

    /// An R integer from an Int.
    pub fn count_value(&mut self, count: Var) -> Value {
        let var = self.widen(count);
        self.scalar(Mode::Integer, var).into()
    }

    /// `len` elements from the Float `from`, in steps of `by`.
    pub fn sequence(&mut self, mode: Mode, from: Var, by: i64, len: Var) -> Array {
        self.in_scalars_if_short(Array::new(mode, len, Data::Sequence { from, by }))
    }

    /// The first `len` elements of a buffer that nothing will write to again.
    pub fn buffered(&mut self, mode: Mode, buf: Buf, len: Var) -> Array {
        self.in_scalars_if_short(Array::new(mode, len, Data::Buffer(buf)))
    }

    fn in_scalars_if_short(&mut self, array: Array) -> Array {
        match self.elements(&array) {
            Some(vars) => self.vector(array.mode, vars),
            None => array,
        }
    }

    /// A count that is known at compile time.
    pub fn known(&self, count: Var) -> Option<usize> {
        self.as_int(count).map(|count| count.max(0) as usize)
    }

    /// A count that is known at compile time, and is at most `limit`.
    pub fn at_most(&self, count: Var, limit: usize) -> Option<usize> {
        self.known(count).filter(|&count| count <= limit)
    }

    /// A count that is known at compile time, and is at most [`SHORT`].
    pub fn short(&self, count: Var) -> Option<usize> {
        self.at_most(count, SHORT)
    }

    pub fn is_scalar(&self, array: &Array) -> bool {
        self.known(array.len) == Some(1)
    }

    /// The elements of a short array.
    pub fn elements(&mut self, array: &Array) -> Option<Vec<Var>> {
        let len = self.short(array.len)?;
        Some((0..len).map(|at| self.nth(array, at)).collect())
    }

    pub fn nth(&mut self, array: &Array, at: usize) -> Var {
        let index = self.int(at as i64);
        self.at(array, index)
    }

    /// The element at a 0-based Int, which must be in range whenever this code runs.
    pub fn at(&mut self, array: &Array, index: Var) -> Var {
        match &array.data {
            Data::Scalars(vars) if vars.is_empty() => self.float(0.0),
            Data::Scalars(vars) => match self.known(index) {
                Some(at) => vars[at.min(vars.len() - 1)],
                None if vars.len() <= SELECTED => {
                    let (&last, rest) = vars.split_last().expect("some scalars");
                    rest.iter().enumerate().rev().fold(last, |later, (at, &var)| {
                        let at = self.int(at as i64);
                        let here = self.eq(index, at);
                        self.select(here, var, later)
                    })
                }
                None => {
                    let buf = self.spill(vars);
                    self.load(buf, index)
                }
            },
            &Data::Sequence { from, by } => {
                let steps = self.times_int(index, by);
                match self.exact_int(from).filter(|_| by != 0) {
                    Some(from) => {
                        let sum = self.add(from, steps);
                        self.widen(sum)
                    }
                    None => {
                        let steps = self.widen(steps);
                        self.add(from, steps)
                    }
                }
            }
            Data::Buffer(_) | Data::Host(_) => {
                let buf = self.buffer_of(array);
                self.load(buf, index)
            }
        }
    }

    /// The element for position `index` of a result of length `len`, over which it recycles.
    pub fn recycled(&mut self, array: &Array, index: Var, len: Var) -> Var {
        let index = if array.len == len { index } else { self.rem(index, array.len) };
        self.at(array, index)
    }

    /// The element in a matrix's row and column, given its number of rows.
    pub fn cell(&mut self, matrix: &Array, rows: Var, row: Var, column: Var) -> Var {
        let start = self.mul(column, rows);
        let index = self.add(start, row);
        self.at(matrix, index)
    }

    /// A buffer that holds the array, and must not be written to.
    pub fn buffer_of(&mut self, array: &Array) -> Buf {
        match &array.data {
            Data::Buffer(buf) => *buf,
            Data::Scalars(vars) => self.spill(vars),
            Data::Host(object) => self.read_elements(*object, array.mode),
            Data::Sequence { .. } => self.fill(array.len, |cx, index| cx.at(array, index)),
        }
    }

    /// What is known of every element.
    pub fn facts_of(&mut self, array: &Array) -> Facts {
        match &array.data {
            Data::Scalars(vars) => {
                vars.iter().fold(Facts::NONE, |all, &var| all.join(self.facts(var)))
            }
            &Data::Sequence { from, by } => {
                let steps = Facts::below(self.facts(array.len));
                self.facts(from).plus(steps.times(Facts::of(by as f64)))
            }
            Data::Buffer(_) | Data::Host(_) => {
                let buf = self.buffer_of(array);
                self.buf(buf).facts
            }
        }
    }

    pub fn has_constant_elements(&self, array: &Array) -> bool {
        self.known(array.len).is_some()
            && match &array.data {
                Data::Scalars(vars) => vars.iter().all(|&var| self.as_float(var).is_some()),
                Data::Buffer(buf) => matches!(self.buf(*buf).storage, Storage::Constant(_)),
                Data::Sequence { from, .. } => self.as_float(*from).is_some(),
                Data::Host(_) => true,
            }
    }

    /// The elements, if they are known at compile time.
    pub fn constants(&mut self, array: &Array) -> Option<Arc<[f64]>> {
        let len = self.known(array.len)?;
        match &array.data {
            Data::Scalars(vars) => vars.iter().map(|&var| self.as_float(var)).collect(),
            &Data::Sequence { from, by } => {
                let from = self.as_float(from)?;
                let element = |at| if by == 0 { from } else { from + (at as i64 * by) as f64 };
                Some((0..len).map(element).collect())
            }
            Data::Buffer(_) | Data::Host(_) => {
                let buf = self.buffer_of(array);
                match &self.buf(buf).storage {
                    Storage::Constant(values) if values.len() == len => Some(values.clone()),
                    Storage::Constant(values) => Some(values.get(..len)?.into()),
                    _ => None,
                }
            }
        }
    }

    /// Runs `step` on each 0-based index and the state so far, and gives the last state. Each
    /// part of the state comes with facts that hold of it throughout.
    pub fn accumulate(
        &mut self,
        count: Var,
        inits: &[(Var, Facts)],
        mut step: impl FnMut(&mut Self, Var, &[Var]) -> Vec<Var>,
    ) -> Vec<Var> {
        if let Some(count) = self.short(count) {
            return (0..count).fold(inits.iter().map(|init| init.0).collect(), |state, at| {
                let index = self.int(at as i64);
                step(self, index, &state)
            });
        }
        let index = self.open_loop(count, false);
        let state: Vec<_> = inits.iter().map(|&(init, facts)| self.carry(init, facts)).collect();
        let nexts = step(self, index, &state);
        self.close_loop(&nexts, None)
    }

    pub fn each(&mut self, count: Var, mut step: impl FnMut(&mut Self, Var)) {
        self.accumulate(count, &[], |cx, index, _| {
            step(cx, index);
            Vec::new()
        });
    }

    /// The Ints below `count`.
    pub fn indices(&mut self, count: usize) -> Vec<Var> {
        (0..count).map(|at| self.int(at as i64)).collect()
    }

    /// As `each`, and never unrolled.
    pub fn rolled(&mut self, count: Var, step: impl FnOnce(&mut Self, Var)) {
        let index = self.open_loop(count, false);
        step(self, index);
        self.close_loop(&[], None);
    }

    /// The sum of `term(i)` for each `i` below `count`.
    pub fn sum_over(&mut self, count: Var, mut term: impl FnMut(&mut Self, Var) -> Var) -> Var {
        let zero = self.float(0.0);
        self.accumulate(count, &[(zero, Facts::UNKNOWN)], |cx, index, sum| {
            let term = term(cx, index);
            vec![cx.add(sum[0], term)]
        })[0]
    }

    fn fill(&mut self, len: Var, mut element: impl FnMut(&mut Self, Var) -> Var) -> Buf {
        let buf = self.allocate(len);
        let mut facts = Facts::NONE;
        self.each(len, |cx, index| {
            let value = element(cx, index);
            cx.store(buf, index, value);
            facts = facts.join(cx.facts(value));
        });
        self.buf_mut(buf).facts = facts;
        buf
    }

    /// A vector with `element(i)` at each 0-based `i`, computed in order.
    pub fn generate(
        &mut self,
        mode: Mode,
        len: Var,
        mut element: impl FnMut(&mut Self, Var) -> Var,
    ) -> Array {
        let Some(count) = self.short(len) else {
            return Array::new(mode, len, Data::Buffer(self.fill(len, element)));
        };
        let vars = (0..count)
            .map(|at| {
                let index = self.int(at as i64);
                element(self, index)
            })
            .collect();
        self.vector(mode, vars)
    }

    /// Runs `step` on the 0-based indices of each cell of an array, the first varying fastest.
    pub fn each_cell(&mut self, dim: &[Var], step: &mut dyn FnMut(&mut Self, &[Var])) {
        // The innermost short loops unroll, for as long as the code stays small. Copies of a long
        // loop gain little but to spare selections.
        let (mut copies, mut most) = (1, SHORT);
        let unrolls = |&extent: &Var| {
            let count = self.known(extent).filter(|&count| count <= most / copies);
            copies *= count.unwrap_or(1).max(1);
            if self.known(extent).is_some_and(|count| count > SHORT) {
                most = SELECTED;
            }
            count.is_some()
        };
        let unrolled: Vec<_> = dim.iter().map(unrolls).collect();
        self.each_cell_from(dim, &unrolled, &mut dim.to_vec(), step);
    }

    fn each_cell_from(
        &mut self,
        dim: &[Var],
        unrolled: &[bool],
        indices: &mut [Var],
        step: &mut dyn FnMut(&mut Self, &[Var]),
    ) {
        let Some((&extent, inner)) = dim.split_last() else { return step(self, indices) };
        let body = |cx: &mut Self, index| {
            indices[inner.len()] = index;
            cx.each_cell_from(inner, unrolled, indices, step);
        };
        if unrolled[inner.len()] {
            self.each(extent, body);
        } else {
            self.rolled(extent, body);
        }
    }

    /// Where the cell with these 0-based indices is, in an array of these dimensions.
    pub fn flat_index(&mut self, dim: &[Var], indices: &[Var]) -> Var {
        let (mut flat, mut stride) = (self.int(0), self.int(1));
        for (&extent, &index) in dim.iter().zip(indices) {
            let step = self.mul(index, stride);
            flat = self.add(flat, step);
            stride = self.mul(stride, extent);
        }
        flat
    }

    /// The elements of an array with `element(indices)` in each cell. It has no attributes.
    pub fn generate_cells(
        &mut self,
        mode: Mode,
        dim: &[Var],
        mut element: impl FnMut(&mut Self, &[Var]) -> Var,
    ) -> Array {
        let len = self.area(dim);
        if self.short(len).is_some() {
            let mut vars = Vec::new();
            if self.known(len) != Some(0) {
                self.each_cell(dim, &mut |cx, indices| vars.push(element(cx, indices)));
            }
            return self.vector(mode, vars);
        }
        let buf = self.allocate(len);
        let mut facts = Facts::NONE;
        self.each_cell(dim, &mut |cx, indices| {
            let (value, index) = (element(cx, indices), cx.flat_index(dim, indices));
            cx.store(buf, index, value);
            facts = facts.join(cx.facts(value));
        });
        self.buf_mut(buf).facts = facts;
        Array::new(mode, len, Data::Buffer(buf))
    }

    /// A matrix with `element(row, column)` in each cell.
    pub fn generate_matrix(
        &mut self,
        mode: Mode,
        dim: [Var; 2],
        mut element: impl FnMut(&mut Self, Var, Var) -> Var,
    ) -> Array {
        self.generate_cells(mode, &dim, |cx, at| element(cx, at[0], at[1])).with_dim(&dim)
    }

    /// The number of elements in an array of these dimensions.
    pub fn area(&mut self, dim: &[Var]) -> Var {
        let one = self.int(1);
        dim.iter().fold(one, |area, &extent| {
            let product = self.mul(area, extent);
            self.limit_length(product);
            product
        })
    }

    /// Refuses a length past the limit, before anything is allocated.
    pub fn limit_length(&mut self, len: Var) {
        let limit = self.int(MAX_LEN);
        let fits = self.le(len, limit);
        self.require(fits, "cannot allocate a vector of more than 2^30 elements");
    }

    /// The length of the result of an elementwise operation.
    pub fn common_length(&mut self, arrays: &[&Array]) -> Var {
        let mut common = self.int(1);
        for array in
            arrays.iter().filter(|array| self.known(array.len) != Some(1)).collect::<Vec<_>>()
        {
            common = if common == array.len || self.known(common) == Some(1) {
                array.len
            } else {
                let (shorter, longer) = (self.min(common, array.len), self.max(common, array.len));
                let zero = self.int(0);
                let is_empty = self.eq(shorter, zero);
                self.select(is_empty, zero, longer)
            };
        }
        common
    }

    /// Applies `f` to the arrays' elements, which recycle. The result has no attributes.
    pub fn map(
        &mut self,
        mode: Mode,
        arrays: &[&Array],
        mut f: impl FnMut(&mut Self, &[Var]) -> Var,
    ) -> Array {
        let len = self.common_length(arrays);
        // A vector that runs down each column of a matrix needs no remainder for each element.
        let matrix =
            arrays.iter().find(|array| array.len == len).and_then(|array| array.matrix_dim());
        if let Some([rows, columns]) = matrix.filter(|_| self.short(len).is_none())
            && arrays.iter().any(|array| array.len == rows && rows != len && !self.is_scalar(array))
        {
            let result = self.generate_matrix(mode, [rows, columns], |cx, row, column| {
                let start = cx.mul(column, rows);
                let index = cx.add(start, row);
                let element = |array: &&Array| {
                    if array.len == rows {
                        cx.at(array, row)
                    } else {
                        cx.recycled(array, index, len)
                    }
                };
                let elements: Vec<_> = arrays.iter().map(element).collect();
                f(cx, &elements)
            });
            return Array::new(mode, len, result.data);
        }
        self.generate(mode, len, |cx, index| {
            let elements: Vec<_> =
                arrays.iter().map(|array| cx.recycled(array, index, len)).collect();
            f(cx, &elements)
        })
    }

    /// As `map`, for R's mathematical and distribution functions, whose result takes the
    /// attributes of the first argument that is as long as it.
    pub fn map_keeping_attrs(
        &mut self,
        mode: Mode,
        arrays: &[&Array],
        f: impl FnMut(&mut Self, &[Var]) -> Var,
    ) -> Res<Value> {
        let result = self.map(mode, arrays, f);
        let (first, rest) = arrays.split_at(1);
        if rest.iter().all(|array| array.attrs.dim.is_empty()) {
            return self.with_attrs_of_first(&result, arrays);
        }
        // An empty result looks no further than the first argument.
        let zero = self.int(0);
        let is_some = self.lt(zero, result.len);
        self.fork_likely(is_some, |cx, is_some| {
            cx.with_attrs_of_first(&result, if is_some { arrays } else { first })
        })
    }

    /// The result, with the attributes of the first of the arrays that is as long as it.
    pub fn with_attrs_of_first(&mut self, result: &Array, arrays: &[&Array]) -> Res<Value> {
        let Some((first, rest)) = arrays.split_first() else { return Ok(result.clone().into()) };
        let fitted = Value::from(result.with_attrs(first.attrs.unclassed()));
        let fits = self.eq(first.len, result.len);
        let has_dim = |array: &&Array| !array.attrs.dim.is_empty();
        match self.decided(fits) {
            Some(true) => Ok(fitted),
            Some(false) => self.with_attrs_of_first(result, rest),
            // It is not worth a branch to tell a 1 x 1 matrix from a number.
            None if self.is_scalar(first) && rest.iter().any(has_dim) => {
                self.with_attrs_of_first(result, rest)
            }
            None if arrays.iter().any(has_dim) => self.fork(fits, |cx, fits| {
                if fits { Ok(fitted.clone()) } else { cx.with_attrs_of_first(result, rest) }
            }),
            None if arrays.iter().all(|array| array.attrs.names.is_none()) => Ok(fitted),
            None => Ok(result.with_attrs(Attrs::named(Names::Unknown)).into()),
        }
    }
}
