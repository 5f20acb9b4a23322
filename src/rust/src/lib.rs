//! The R binding: the only crate that knows R.

use extendr_api::prelude::*;

extendr_module! {
    mod ergodic;
}
