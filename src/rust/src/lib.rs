//! The R binding: the only crate that knows R.

mod abc;
pub mod chains;
mod compile;
pub mod entry;
mod evaluate;
mod filter;
pub mod host;
mod replicate;
pub mod routine;

use extendr_api::prelude::*;

extendr_module! {
    mod ergodic;
    use abc;
    use chains;
    use compile;
    use evaluate;
    use filter;
    use host;
    use replicate;
}
