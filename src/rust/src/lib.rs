//! The R binding: the only crate that knows R.

mod abc;
mod abc_search;
pub mod chains;
mod compile;
mod diagnostics;
pub mod entry;
mod epidemic;
mod evaluate;
mod filter;
mod gibbs;
pub mod host;
mod pmmh;
mod replicate;
pub mod routine;
mod smc;
mod updates;

use extendr_api::prelude::*;

extendr_module! {
    mod ergodic;
    use abc;
    use abc_search;
    use chains;
    use compile;
    use diagnostics;
    use epidemic;
    use evaluate;
    use filter;
    use gibbs;
    use host;
    use pmmh;
    use replicate;
    use smc;
}
