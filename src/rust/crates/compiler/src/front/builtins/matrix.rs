//! A view of an array as a matrix, and the loops that linear algebra is made of.

use super::Args;
use crate::front::array::SHORT;
use crate::front::{Array, Attrs, Context, Data, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Buf, Facts, Var};

/// Work of up to about this many multiplications unrolls.
pub const UNROLLED_WORK: usize = 512;

#[derive(Clone)]
pub struct Matrix {
    pub array: Array,
    pub rows: Var,
    pub columns: Var,
    pub names: [Names; 2],
    /// Its rows lie together in the array, where R has the columns so.
    pub is_by_row: bool,
}

impl Matrix {
    pub fn new(array: Array, [rows, columns]: [Var; 2]) -> Matrix {
        let names = [0, 1].map(|axis| array.attrs.dimnames(axis));
        Matrix { array, rows, columns, names, is_by_row: false }
    }

    /// A matrix as it is, and anything else as one column.
    pub fn of(cx: &mut Context, array: &Array) -> Matrix {
        let Some(dim) = array.matrix_dim() else {
            return Matrix::new(array.bare(), [array.len, cx.int(1)]);
        };
        let mut matrix = Matrix::new(array.clone(), dim);
        // Reading the original in place of its transpose usually leaves that unused.
        if let Data::Buffer(buf) = array.data
            && let Some((_, original)) = cx.transposes.get(&buf).filter(|it| it.0 == dim)
        {
            matrix.array = Array::new(array.mode, array.len, original.clone());
            matrix.is_by_row = true;
        }
        matrix
    }

    pub fn identity(cx: &mut Context, order: Var) -> Matrix {
        let one = cx.numbers(Mode::Double, &[1.0]);
        Matrix::new(cx.diagonal_matrix(&one, [order, order]), [order, order])
    }

    pub fn dim(&self) -> [Var; 2] {
        [self.rows, self.columns]
    }

    /// The transpose, which costs nothing.
    pub fn turned(&self) -> Matrix {
        let [row_names, column_names] = self.names.clone();
        Matrix {
            array: self.array.clone(),
            rows: self.columns,
            columns: self.rows,
            names: [column_names, row_names],
            is_by_row: !self.is_by_row,
        }
    }

    pub fn at(&self, cx: &mut Context, row: Var, column: Var) -> Var {
        if self.is_by_row {
            cx.cell(&self.array, self.columns, column, row)
        } else {
            cx.cell(&self.array, self.rows, row, column)
        }
    }

    pub fn nth(&self, cx: &mut Context, row: usize, column: usize) -> Var {
        let (row, column) = (cx.int(row as i64), cx.int(column as i64));
        self.at(cx, row, column)
    }

    /// The first `count` elements of a column.
    pub fn column(&self, cx: &mut Context, column: Var, count: usize) -> Vec<Var> {
        cx.indices(count).into_iter().map(|row| self.at(cx, row, column)).collect()
    }

    /// A row or a column, which lies in the same way by rows as by columns.
    pub fn is_flat(&self, cx: &Context) -> bool {
        self.dim().iter().any(|&extent| cx.known(extent) == Some(1))
    }

    /// The same matrix with its elements in the given order, if they are constants.
    pub fn laid_out(&self, cx: &mut Context, is_by_row: bool) -> Matrix {
        if self.is_by_row == is_by_row || self.is_flat(cx) {
            return Matrix { is_by_row, ..self.clone() };
        }
        let (Some(values), Some(run)) =
            (cx.constants(&self.array), cx.known(self.dim()[usize::from(self.is_by_row)]))
        else {
            return self.clone();
        };
        let across = (0..run).flat_map(|at| values.iter().skip(at).step_by(run).copied());
        let array = cx.numbers(self.array.mode, &across.collect::<Vec<_>>());
        Matrix { array, is_by_row, ..self.clone() }
    }

    /// As R holds it.
    pub fn to_array(&self, cx: &mut Context) -> Array {
        let elements = if self.is_by_row && !self.is_flat(cx) {
            cx.generate_matrix(self.array.mode, self.dim(), |cx, row, column| {
                self.at(cx, row, column)
            })
        } else {
            self.array.bare()
        };
        if let (&Data::Buffer(buf), Data::Buffer(_)) = (&elements.data, &self.array.data)
            && elements.data != self.array.data
        {
            cx.transposes.insert(buf, (self.dim(), self.array.data.clone()));
        }
        elements.with_attrs(Attrs::shaped(self.dim().to_vec(), self.names.to_vec()))
    }

    pub fn to_value(&self, cx: &mut Context) -> Value {
        self.to_array(cx).into()
    }
}

impl Args<'_> {
    /// A numeric matrix, or a vector as one column.
    pub fn matrix(&self, cx: &mut Context, formal: &str) -> Res<Matrix> {
        let array = self.numeric(cx, formal)?;
        Ok(Matrix::of(cx, &array))
    }

    /// As `matrix`. Unless it is square, that is an error in R with this message.
    pub fn square(&self, cx: &mut Context, formal: &str, message: &str) -> Res<Matrix> {
        let matrix = self.matrix(cx, formal)?;
        cx.insist_equal(matrix.rows, matrix.columns, message)?;
        Ok(matrix)
    }
}

impl Context<'_> {
    /// Runs `step` on the indices below `count`, up to `width` of them at a time.
    pub fn in_blocks(&mut self, count: Var, width: usize, mut step: impl FnMut(&mut Self, &[Var])) {
        let mut block = |cx: &mut Self, start: Var, width: usize| {
            let indices: Vec<_> = (0..width).map(|at| cx.plus_int(start, at as i64)).collect();
            step(cx, &indices);
        };
        let size = self.int(width as i64);
        let (blocks, left_over) = (self.div(count, size), self.rem(count, size));
        self.rolled(blocks, |cx, number| {
            let start = cx.mul(number, size);
            block(cx, start, width);
        });
        let done = self.mul(blocks, size);
        match self.known(left_over) {
            Some(0) => {}
            Some(left_over) => block(self, done, left_over),
            None => self.rolled(left_over, |cx, at| {
                let start = cx.add(done, at);
                block(cx, start, 1);
            }),
        }
    }

    pub fn store_cell(&mut self, buf: Buf, rows: Var, [row, column]: [Var; 2], value: Var) {
        let index = self.flat_index(&[rows, rows], &[row, column]);
        self.store(buf, index, value);
    }

    /// A new buffer of zeros.
    pub fn zeros(&mut self, len: Var) -> Buf {
        let (buf, zero) = (self.allocate(len), self.float(0.0));
        self.rolled(len, |cx, index| cx.store(buf, index, zero));
        buf
    }

    /// A new matrix of zeros, in which no element may be stored once it has been read. A
    /// derivative then reads it again, and so needs no tape of the reads.
    pub fn workspace(&mut self, dim: [Var; 2]) -> (Buf, Matrix) {
        let len = self.area(&dim);
        let buf = self.zeros(len);
        self.buf_mut(buf).write_once = true;
        (buf, Matrix::new(Array::new(Mode::Double, len, Data::Buffer(buf)), dim))
    }

    /// A matrix whose columns, of `rows` elements, each take about `work` multiplications.
    pub fn by_columns(
        &mut self,
        mode: Mode,
        (rows, columns): (usize, Var),
        work: usize,
        mut column: impl FnMut(&mut Self, Var) -> Vec<Var>,
    ) -> Matrix {
        let dim = [self.int(rows as i64), columns];
        let len = self.area(&dim);
        let most = (UNROLLED_WORK / work.max(1)).clamp(1, SHORT);
        let array = if let Some(count) = self.at_most(columns, most) {
            let all = self.indices(count).into_iter().flat_map(|at| column(self, at)).collect();
            self.vector(mode, all)
        } else if rows == 1 {
            self.generate(mode, len, |cx, at| column(cx, at)[0])
        } else {
            let buf = self.allocate(len);
            self.rolled(columns, |cx, at| {
                for (row, value) in cx.indices(rows).into_iter().zip(column(cx, at)) {
                    cx.store_cell(buf, dim[0], [row, at], value);
                }
            });
            self.buffered(mode, buf, len)
        };
        Matrix::new(array, dim)
    }

    /// A matrix that one loop fills, a row at a time.
    pub fn by_rows(
        &mut self,
        mode: Mode,
        (rows, columns): (Var, usize),
        mut row: impl FnMut(&mut Self, Var) -> Vec<Var>,
    ) -> Matrix {
        let dim = [rows, self.int(columns as i64)];
        if columns == 1 {
            return Matrix::new(self.generate(mode, rows, |cx, at| row(cx, at)[0]), dim);
        }
        let len = self.area(&dim);
        let (buf, mut facts) = (self.allocate(len), Facts::NONE);
        self.rolled(rows, |cx, at| {
            for (column, value) in cx.indices(columns).into_iter().zip(row(cx, at)) {
                cx.store_cell(buf, rows, [at, column], value);
                facts = facts.join(cx.facts(value));
            }
        });
        self.buf_mut(buf).facts = facts;
        Matrix::new(self.buffered(mode, buf, len), dim)
    }

    /// A matrix of zeros, with the recycled `values` on its diagonal. It has no attributes.
    pub fn diagonal_matrix(&mut self, values: &Array, dim: [Var; 2]) -> Array {
        let (len, zero) = (self.area(&dim), self.float(0.0));
        let zeros = self.sequence(values.mode, zero, 0, len);
        self.with_diagonal(&zeros, dim, values)
    }

    /// The elements of a matrix, with the recycled `values` in place of its diagonal.
    pub fn with_diagonal(&mut self, x: &Array, dim: [Var; 2], values: &Array) -> Array {
        let (mode, count) = (x.mode.max(values.mode), self.min(dim[0], dim[1]));
        if let (Some(mut all), Some(rows), Some(known)) =
            (self.elements(x), self.known(dim[0]), self.known(count))
        {
            for (at, index) in self.indices(known).into_iter().enumerate() {
                all[at * (rows + 1)] = self.recycled(values, index, count);
            }
            return self.vector(mode, all);
        }
        let source = self.buffer_of(x);
        let buf = self.duplicate(source, x.len);
        self.each(count, |cx, at| {
            let value = cx.recycled(values, at, count);
            cx.store_cell(buf, dim[0], [at, at], value);
        });
        self.buf_mut(buf).facts = self.buf(source).facts.join(self.facts_of(values));
        self.buffered(mode, buf, x.len)
    }

    pub fn diagonal_of(&mut self, x: &Matrix) -> Array {
        let count = self.min(x.rows, x.columns);
        self.generate(x.array.mode, count, |cx, at| x.at(cx, at, at))
    }
}
