//! Taking a value as the kind of operand that a builtin needs, with R's error where it is not.

use std::rc::Rc;

use super::{Array, Class, Context, Res, Value};
use crate::host::Mode;
use crate::ir::{MAX_LEN, Var};

impl Context<'_> {
    /// The value as an atomic vector that R would treat as a plain one. `NULL` is an empty one.
    pub fn atomic(&mut self, value: &Value) -> Res<Rc<Array>> {
        match value {
            Value::Null => Ok(Rc::new(self.vector(Mode::Logical, Vec::new()))),
            Value::Array(array) if array.attrs.class.is_transparent() => Ok(array.clone()),
            Value::Function(_) => self.fail("non-numeric argument to a numeric function"),
            _ => Err(self.obstacle(match value.class() {
                Class::Factor(_) => "it is given a factor where it needs a plain vector",
                Class::DataFrame => "it is given a data frame where it needs a vector or a matrix",
                Class::Plain | Class::Stack => "it is given something other than a plain vector",
                _ => "it is given an object whose class has methods of its own",
            })),
        }
    }

    /// As `atomic`, where a factor stands for its labels.
    pub fn atomic_or_labels(&mut self, value: &Value) -> Res<Rc<Array>> {
        match value {
            Value::Array(factor) if factor.is_factor() => Ok(Rc::new(self.labels(factor))),
            _ => self.atomic(value),
        }
    }

    /// As `atomic`, for numbers and logicals.
    pub fn numeric(&mut self, value: &Value) -> Res<Rc<Array>> {
        let array = self.atomic(value)?;
        if array.mode == Mode::Text {
            return Err(self.obstacle("it is given text where it needs numbers"));
        }
        Ok(array)
    }

    /// The only element of a numeric vector. Any other length is an error in R with this message.
    pub fn only_number(&mut self, value: &Value, message: &str) -> Res<Var> {
        let array = self.numeric(value)?;
        let one = self.int(1);
        self.insist_equal(array.len, one, message)?;
        Ok(self.nth(&array, 0))
    }

    /// A length given by the user, as an Int. A bad one is an error in R with this message.
    pub fn length_from(&mut self, value: &Value, message: &str) -> Res<Var> {
        let number = self.only_number(value, message)?;
        let (zero, limit) = (self.int(0), self.int(MAX_LEN));
        // A length computed from others stays an Int, and so recognisable as what it is.
        let count = match self.exact_int(number) {
            Some(count) => {
                let valid = self.le(zero, count);
                self.insist(valid, message)?;
                count
            }
            None => {
                let floor = self.float(0.0);
                let valid = self.le(floor, number);
                self.insist(valid, message)?;
                let (count, past) = (self.truncate(number), self.plus_int(limit, 1));
                self.min(count, past)
            }
        };
        let fits = self.le(count, limit);
        self.insist(fits, "cannot allocate a vector of more than 2^30 elements")?;
        // Facts hold even where a check would have failed, so the bound is made explicit.
        Ok(self.max(count, zero))
    }
}
