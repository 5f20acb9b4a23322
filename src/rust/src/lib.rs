//! The R binding: the only crate that knows R.

pub mod chains;
mod compile;
pub mod entry;
mod evaluate;
pub mod host;
pub mod routine;

use extendr_api::prelude::*;

extendr_module! {
    mod ergodic;
    use chains;
    use compile;
    use evaluate;
    use host;
}
