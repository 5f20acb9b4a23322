//! What every entry point shares: reading its arguments, and returning failure as data for R's
//! `unwrap()` to raise. Raising it here would jump over Rust frames, and lose the condition's class.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ergodic_inference::{Cause, Error, Result};
use extendr_api::prelude::*;

use crate::host;
use crate::routine::Failure;

thread_local! {
    static UNFINISHED: Cell<Option<List>> = const { Cell::new(None) };
}

/// Sends what a run has made so far along with the failure that it is about to return.
pub fn keep_unfinished(work: List) {
    UNFINISHED.set(Some(work));
}

/// Runs the body of an entry point.
pub fn respond<T: Into<Robj>>(body: impl FnOnce() -> Result<T>) -> Robj {
    host::enter();
    let outcome = catch_unwind(AssertUnwindSafe(|| body().map(Into::into)));
    host::release_result();
    let failure = match outcome {
        _ if host::take_jump() => list!(kind = "jump"),
        Ok(Ok(value)) => return value,
        Ok(Err(error)) => describe(error),
        Err(panic) => internal(&*panic),
    };
    let mut failure = Robj::from(failure);
    if let Some(work) = UNFINISHED.take() {
        failure.set_attrib("unfinished", work).expect("a list can take an attribute");
    }
    failure.set_class(["ergodic_failure"]).expect("a list can take a class");
    failure
}

fn describe(error: Error) -> List {
    match error.into_cause() {
        Cause::Invalid { kind, message } => list!(kind = kind, message = message),
        Cause::Model(payload) => match payload.downcast::<Failure>() {
            Ok(failure) => failure.describe(),
            Err(payload) => internal(&*payload),
        },
        Cause::Interrupted => internal(&"a run stopped for no reason"),
    }
}

fn internal(payload: &(dyn Any + Send)) -> List {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("an unknown fault");
    let message = format!("ergodic failed inside: {text}.\nThis is a bug. Please report it.");
    list!(kind = "internal", message = message)
}

/// The fields of a list that our own R code built. It has checked and coerced them, so a wrong type
/// is a bug, and panics. A missing field reads as `NULL`.
pub trait Fields {
    fn field(&self, name: &str) -> Robj;

    fn optional(&self, name: &str) -> Option<Robj> {
        Some(self.field(name)).filter(|value| !value.is_null())
    }

    /// A single double, integer or logical.
    fn optional_number(&self, name: &str) -> Option<f64> {
        let value = self.optional(name)?;
        let number = value.as_real().or(value.as_integer().map(f64::from));
        let number = number.or(value.as_bool().map(f64::from));
        Some(number.unwrap_or_else(|| panic!("`{name}` is not a number")))
    }

    fn number(&self, name: &str) -> f64 {
        self.optional_number(name).unwrap_or_else(|| panic!("`{name}` is missing"))
    }

    fn count(&self, name: &str) -> usize {
        self.number(name) as usize
    }

    /// False if missing.
    fn flag(&self, name: &str) -> bool {
        self.optional_number(name).is_some_and(|value| value != 0.0)
    }

    fn numbers(&self, name: &str) -> Vec<f64> {
        self.field(name).as_real_vector().unwrap_or_else(|| panic!("`{name}` is not a double"))
    }

    fn text(&self, name: &str) -> String {
        self.field(name).as_str().unwrap_or_else(|| panic!("`{name}` is not a string")).to_owned()
    }

    fn list(&self, name: &str) -> List {
        self.field(name).as_list().unwrap_or_else(|| panic!("`{name}` is not a list"))
    }

    /// The `seed` that R's `resolve_seed()` gave.
    fn seed(&self) -> u64 {
        (self.number("seed") as i64).cast_unsigned()
    }
}

impl Fields for List {
    fn field(&self, name: &str) -> Robj {
        let index = self.names().and_then(|mut names| names.position(|own| own == name));
        index.and_then(|index| self.elt(index).ok()).unwrap_or_default()
    }
}

impl Fields for Robj {
    fn field(&self, name: &str) -> Robj {
        self.as_list().map(|list| list.field(name)).unwrap_or_default()
    }
}
