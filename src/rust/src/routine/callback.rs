//! Running a routine in R.
//!
//! R built the call once, as `label(x = x, y = y)` with a frame that binds those names. Each run
//! binds fresh vectors there, since the function may keep the ones that it was given.

use ergodic_inference::Result;
use ergodic_math::Rng;
use extendr_api::prelude::*;
use extendr_ffi::{
    INTEGER, INTEGER_ELT, LOGICAL_ELT, R_DimNamesSymbol, R_DimSymbol, R_NaInt, R_NaReal,
    R_NilValue, REAL, REAL_GET_REGION, Rf_allocMatrix, Rf_allocVector, Rf_defineVar, Rf_getAttrib,
    Rf_protect, Rf_setAttrib, Rf_unprotect, Rf_xlength, SET_VECTOR_ELT, SEXP, SEXPTYPE, TYPEOF,
    VECTOR_ELT,
};

use super::stream::Stream;
use crate::entry::Fields;
use crate::host::{Borrowed, Rf_eval, guarded};

#[allow(improper_ctypes, reason = "a SEXP is an opaque pointer")]
unsafe extern "C" {
    fn Rf_shallow_duplicate(object: SEXP) -> SEXP;
    fn SHALLOW_DUPLICATE_ATTRIB(to: SEXP, from: SEXP);
}

/// Lists in a result may nest this deep.
const DEEPEST: usize = 32;

pub struct Callback {
    call: Borrowed,
    frame: Borrowed,
    /// The arguments that vary, each with the symbol that it is bound to.
    arguments: Vec<(Borrowed, Argument)>,
}

enum Argument {
    Input(Input),
    /// A list, and the elements that vary, by index.
    List(Borrowed, Vec<(isize, Argument)>),
}

struct Input {
    example: Borrowed,
    shape: Shape,
    slot: usize,
    offset: usize,
}

#[derive(Clone, Copy)]
enum Shape {
    Fixed { length: usize, has_attributes: bool },
    ByRow { columns: usize },
    RowCount,
}

impl Callback {
    /// # Safety
    /// R must keep `routine` alive and unchanged for as long as the result is used.
    pub unsafe fn new(routine: &Robj) -> Self {
        let (symbols, args) = (routine.list("symbols"), routine.list("args"));
        // SAFETY: all that is borrowed is part of `routine`.
        unsafe {
            let arguments = symbols.values().zip(args.values()).filter_map(|(symbol, argument)| {
                Some((Borrowed::new(&symbol), Argument::read(&argument, 1)?))
            });
            Self {
                call: Borrowed::new(&routine.field("call")),
                frame: Borrowed::new(&routine.field("frame")),
                arguments: arguments.collect(),
            }
        }
    }

    /// Returns how many numbers the function gave, or `None` if it gave something else. `output`
    /// is complete only if that is its length.
    #[inline(never)]
    pub fn call_on(
        &self,
        stream: Option<&mut Stream>,
        inputs: &[&[f64]],
        rows: usize,
        output: &mut [f64],
        rng: &mut Rng,
    ) -> Result<Option<usize>> {
        match stream {
            Some(stream) => stream.run(rng, || self.call(inputs, rows, output)),
            None => self.call(inputs, rows, output),
        }
    }

    fn call(&self, inputs: &[&[f64]], rows: usize, output: &mut [f64]) -> Result<Option<usize>> {
        // A panic could not cross R's frames, so slices are checked first.
        assert!(self.arguments.iter().all(|(_, argument)| argument.fits(inputs, rows)));
        let mut length = None;
        // SAFETY: the closure only borrows, and protects each new object while R may allocate.
        unsafe {
            guarded(|| {
                for (symbol, argument) in &self.arguments {
                    let value = Rf_protect(argument.build(inputs, rows));
                    Rf_defineVar(symbol.sexp(), value, self.frame.sexp());
                    Rf_unprotect(1);
                }
                let result = Rf_protect(Rf_eval(self.call.sexp(), self.frame.sexp()));
                length = flatten(result, output, DEEPEST);
                Rf_unprotect(1);
                R_NilValue
            })?;
        }
        Ok(length)
    }
}

impl Argument {
    /// `None` for a constant. Markers are looked for within `depth` lists.
    unsafe fn read(argument: &Robj, depth: usize) -> Option<Self> {
        // SAFETY: by the contract of `Callback::new`.
        unsafe {
            if argument.inherits("ergodic_input") {
                return Some(Self::Input(Input::read(argument)));
            }
            let elements = argument.as_list().filter(|_| depth > 0)?.values().zip(0..);
            let varying: Vec<_> = elements
                .filter_map(|(element, index)| Some((index, Self::read(&element, depth - 1)?)))
                .collect();
            (!varying.is_empty()).then(|| Self::List(Borrowed::new(argument), varying))
        }
    }

    fn fits(&self, inputs: &[&[f64]], rows: usize) -> bool {
        match self {
            Self::Input(input) => input.values(inputs, &(rows as f64)).is_some(),
            Self::List(_, varying) => varying.iter().all(|(_, element)| element.fits(inputs, rows)),
        }
    }

    /// Only under `guarded`.
    unsafe fn build(&self, inputs: &[&[f64]], rows: usize) -> SEXP {
        // SAFETY: the list is protected while its elements are allocated.
        unsafe {
            match self {
                Self::Input(input) => input.build(inputs, rows),
                Self::List(template, varying) => {
                    let list = Rf_protect(Rf_shallow_duplicate(template.sexp()));
                    for (index, element) in varying {
                        SET_VECTOR_ELT(list, *index, element.build(inputs, rows));
                    }
                    Rf_unprotect(1);
                    list
                }
            }
        }
    }
}

impl Input {
    unsafe fn read(marker: &Robj) -> Self {
        let example = marker.field("example");
        let shape = if marker.flag("row_count") {
            Shape::RowCount
        } else if marker.flag("by_row") {
            Shape::ByRow { columns: if example.is_matrix() { example.ncols() } else { 1 } }
        } else {
            let has_attributes = example.has_names() || example.is_array();
            Shape::Fixed { length: example.len(), has_attributes }
        };
        let index = |name| marker.optional_number(name).unwrap_or(0.0) as usize;
        // SAFETY: by the contract of `Callback::new`.
        let example = unsafe { Borrowed::new(&example) };
        Self { example, shape, slot: index("slot"), offset: index("offset") }
    }

    fn values<'a>(&self, inputs: &[&'a [f64]], rows: &'a f64) -> Option<&'a [f64]> {
        let length = match self.shape {
            Shape::Fixed { length, .. } => length,
            Shape::ByRow { columns } => *rows as usize * columns,
            Shape::RowCount => return Some(std::slice::from_ref(rows)),
        };
        inputs.get(self.slot)?.get(self.offset..self.offset + length)
    }

    /// A vector with the example's type and shape. Only under `guarded`.
    unsafe fn build(&self, inputs: &[&[f64]], rows: usize) -> SEXP {
        let (example, row_count) = (self.example.sexp(), rows as f64);
        let values = self.values(inputs, &row_count).unwrap_or_default();
        // SAFETY: the vector has room for `values`, and is protected while it takes attributes.
        unsafe {
            let kind = TYPEOF(example);
            let vector = match self.shape {
                Shape::ByRow { columns } if Rf_getAttrib(example, R_DimSymbol) != R_NilValue => {
                    let matrix = Rf_protect(Rf_allocMatrix(kind, rows as i32, columns as i32));
                    let names = Rf_getAttrib(example, R_DimNamesSymbol);
                    if names != R_NilValue {
                        let names = Rf_protect(Rf_shallow_duplicate(names));
                        SET_VECTOR_ELT(names, 0, R_NilValue);
                        Rf_setAttrib(matrix, R_DimNamesSymbol, names);
                        Rf_unprotect(1);
                    }
                    Rf_unprotect(1);
                    matrix
                }
                Shape::Fixed { has_attributes: true, .. } => {
                    let vector = Rf_protect(Rf_allocVector(kind, values.len() as isize));
                    SHALLOW_DUPLICATE_ATTRIB(vector, example);
                    Rf_unprotect(1);
                    vector
                }
                _ => Rf_allocVector(kind, values.len() as isize),
            };
            if kind == SEXPTYPE::REALSXP {
                REAL(vector).copy_from_nonoverlapping(values.as_ptr(), values.len());
            } else {
                let integers = INTEGER(vector);
                for (index, &value) in values.iter().enumerate() {
                    *integers.add(index) = if value.is_nan() { R_NaInt } else { value as i32 };
                }
            }
            vector
        }
    }
}

/// Copies what fits of `value` to `output`, in the order of `unlist()`, and returns its whole
/// length. Only under `guarded`.
unsafe fn flatten(value: SEXP, output: &mut [f64], depth: usize) -> Option<usize> {
    // SAFETY: each accessor matches the type, and stays within the lengths of both sides.
    unsafe {
        let length = Rf_xlength(value);
        let widen = |integer| if integer == R_NaInt { R_NaReal } else { f64::from(integer) };
        let places = (0..length).zip(&mut *output);
        match TYPEOF(value) {
            SEXPTYPE::NILSXP => {}
            SEXPTYPE::REALSXP => {
                REAL_GET_REGION(value, 0, length.min(output.len() as isize), output.as_mut_ptr());
            }
            SEXPTYPE::INTSXP => places.for_each(|(i, out)| *out = widen(INTEGER_ELT(value, i))),
            SEXPTYPE::LGLSXP => places.for_each(|(i, out)| *out = widen(LOGICAL_ELT(value, i))),
            SEXPTYPE::VECSXP if depth > 0 => {
                return (0..length).try_fold(0, |done: usize, index| {
                    let rest = output.get_mut(done..).unwrap_or_default();
                    Some(done + flatten(VECTOR_ELT(value, index), rest, depth - 1)?)
                });
            }
            _ => return None,
        }
        Some(length as usize)
    }
}
