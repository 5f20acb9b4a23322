//! Scalar special functions. Unless one says otherwise, its caller has dealt with NaN arguments.

pub mod arithmetic;
pub mod choose;
pub mod density;
mod dual;
pub mod elementary;
pub mod gamma;
pub mod incomplete_beta;
pub mod incomplete_gamma;
pub mod normal;
pub mod quantile;
pub mod stirling;
pub mod student;
mod tail;
