//! The R binding: the only crate that knows R.
