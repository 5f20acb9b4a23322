//! The R binding: the only crate that knows R.

mod abc;
mod abc_search;
mod approximate;
mod calibration;
mod cavi;
mod chains;
mod checkpoint;
mod compile;
mod diagnostics;
mod direct;
mod distributions;
mod entry;
mod estimates;
mod evaluate;
mod filter;
mod gibbs;
mod host;
mod leave_out;
mod modes;
mod output;
mod piece;
mod pmmh;
mod read;
mod replicate;
mod routine;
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
    use cavi;
    use chains;
    use compile;
    use diagnostics;
    use direct;
    use distributions;
    use estimates;
    use evaluate;
    use filter;
    use gibbs;
    use host;
    use leave_out;
    use modes;
    use pmmh;
    use replicate;
    use smc;
    use tempering;
}
