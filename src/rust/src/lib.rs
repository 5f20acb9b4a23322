//! The R binding: the only crate that knows R.

mod abc;
pub mod chains;
mod compile;
mod diagnostics;
pub mod entry;
mod evaluate;
mod filter;
mod gibbs;
pub mod host;
mod replicate;
pub mod routine;
mod updates;

use extendr_api::prelude::*;

extendr_module! {
    mod ergodic;
    use abc;
    use chains;
    use compile;
    use diagnostics;
    use evaluate;
    use filter;
    use gibbs;
    use host;
    use replicate;
}
