//! The R binding: the only crate that knows R.

mod abc;
mod abc_search;
mod approximate;
mod calibration;
pub mod chains;
mod checkpoint;
mod compile;
mod diagnostics;
mod direct;
pub mod entry;
mod epidemic;
mod estimates;
mod evaluate;
mod filter;
mod gibbs;
pub mod host;
mod leave_out;
mod modes;
mod piece;
mod pmmh;
mod replicate;
pub mod routine;
mod rows;
mod smc;
mod tempering;
mod updates;

use extendr_api::prelude::*;

extendr_module! {
    mod ergodic;
    use abc;
    use abc_search;
    use approximate;
    use calibration;
    use chains;
    use compile;
    use diagnostics;
    use direct;
    use epidemic;
    use estimates;
    use evaluate;
    use filter;
    use gibbs;
    use host;
    use leave_out;
    use pmmh;
    use replicate;
    use smc;
    use modes;
    use tempering;
}
