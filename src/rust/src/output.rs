//! Results that may be large, so that R may fail to allocate them.

use ergodic_inference::{Error, Result};
use extendr_api::prelude::*;
use extendr_ffi::{Rf_allocVector, Rf_protect, Rf_setAttrib, Rf_unprotect, SEXPTYPE};

use crate::entry::Fields;
use crate::host::guarded;

/// `length` doubles with these attributes, all of which `fill` must write.
pub fn vector(
    length: usize,
    attributes: &List,
    fill: impl FnOnce(&mut [f64]) -> Result<()>,
) -> Result<Robj> {
    let mut result = allocate(length, attributes)?;
    if length > 0 {
        fill(result.as_real_slice_mut().expect("a double vector"))?;
    }
    Ok(result)
}

/// The same, for attributes that have a `dim`.
pub fn array(attributes: &List, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<Robj> {
    let size = attributes.field("dim").as_integer_vector().expect("dimensions are integers");
    vector(size.iter().map(|&n| n as usize).product(), attributes, fill)
}

pub fn into_r(values: Vec<f64>) -> Result<Robj> {
    vector(values.len(), &List::new(0), |output| {
        output.copy_from_slice(&values);
        Ok(())
    })
}

/// A double vector with these attributes, which the caller must fill. Setting attributes here
/// saves R from copying a large result to do it.
///
/// We ask for no huge pages. They save 0.4 ms a megabyte at best, and cost 2 ms on virtual machines,
/// whose hosts take free ones back.
pub fn allocate(length: usize, attributes: &List) -> Result<Robj> {
    let length = isize::try_from(length).map_err(|_| Error::out_of_memory())?;
    let attributes: Vec<_> =
        attributes.iter().map(|(name, value)| (Symbol::from_string(name), value)).collect();
    // SAFETY: the closure only borrows, and protects the vector while R may allocate.
    unsafe {
        let vector = guarded(|| {
            let vector = Rf_protect(Rf_allocVector(SEXPTYPE::REALSXP, length));
            for (name, value) in &attributes {
                Rf_setAttrib(vector, name.get(), value.get());
            }
            Rf_unprotect(1);
            vector
        })?;
        Ok(Robj::from_sexp(vector))
    }
}
