//! R objects as the compiler sees them: numbered, described and made to order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ergodic_compiler::host::{Attributes as Described, Datum, Mode, Object, View};
use ergodic_compiler::ir::NA;
use ergodic_compiler::syntax::Name;
use extendr_api::prelude::*;

use crate::host;

/// Keeps alive every object that the compiler has been told of.
#[derive(Default)]
pub struct Objects {
    kept: Vec<Robj>,
    numbers: HashMap<usize, Object>,
    /// The calls that the compiler made to be evaluated. Any other call is a value.
    expressions: HashSet<Object>,
}

impl Objects {
    pub fn keep(&mut self, object: Robj) -> Object {
        // SAFETY: this only reads the address, which is unique for as long as we keep the object.
        let address = unsafe { object.get() } as usize;
        *self.numbers.entry(address).or_insert_with(|| {
            self.kept.push(object);
            Object(self.kept.len() as u32 - 1)
        })
    }

    pub fn get(&self, object: Object) -> Robj {
        self.kept[object.0 as usize].clone()
    }

    pub fn optional(&self, object: Option<Object>) -> Robj {
        object.map(|object| self.get(object)).unwrap_or_default()
    }

    pub fn view(&mut self, object: Object) -> View {
        let object = self.get(object);
        let mode = match object.rtype() {
            Rtype::Null => return View::Null,
            Rtype::Function | Rtype::Builtin | Rtype::Special => return View::Function,
            Rtype::List => {
                let items = object
                    .as_list()
                    .iter()
                    .flat_map(List::values)
                    .map(|item| self.keep(item))
                    .collect();
                return View::List { items, attributes: self.attributes(&object) };
            }
            Rtype::Logicals => Mode::Logical,
            Rtype::Integers => Mode::Integer,
            Rtype::Doubles => Mode::Double,
            Rtype::Strings => Mode::Text,
            _ => return View::Other,
        };
        View::Atomic { mode, len: object.len(), attributes: self.attributes(&object) }
    }

    fn attributes(&mut self, object: &Robj) -> Described {
        let dim =
            object.get_attrib("dim").map(|dim| numbers(&dim).iter().map(|&n| n as usize).collect());
        let dimnames = object.get_attrib("dimnames").and_then(|all| all.as_list());
        let mut keep = |names: Robj| (!names.is_null()).then(|| self.keep(names));
        Described {
            dim: dim.unwrap_or_default(),
            dimnames: dimnames.iter().flat_map(List::values).map(&mut keep).collect(),
            names: object.get_attrib("names").and_then(&mut keep),
            levels: object.get_attrib("levels").and_then(&mut keep),
            class: object.class().into_iter().flatten().map(String::from).collect(),
        }
    }

    pub fn make(&mut self, datum: Datum, attributes: &[(&str, Object)]) -> Object {
        let is_expression = matches!(datum, Datum::Call(..));
        let mut object: Robj = match datum {
            Datum::Null => ().into(),
            Datum::Empty => missing_arg().into(),
            Datum::Numbers(Mode::Logical, values) => {
                let logical = |&x: &f64| if x.is_nan() { Rbool::na() } else { (x != 0.0).into() };
                Logicals::from_values(values.iter().map(logical)).into()
            }
            Datum::Numbers(Mode::Integer, values) => values
                .iter()
                .map(|&x| if x.is_finite() { x as i32 } else { i32::MIN })
                .collect_robj(),
            Datum::Numbers(_, values) => values.iter().copied().collect_robj(),
            Datum::Texts(texts) => Strings::from_values(
                texts.iter().map(|text| text.as_deref().unwrap_or(<&str>::na())),
            )
            .into(),
            Datum::List(items) => {
                List::from_values(items.iter().map(|&item| self.get(item))).into()
            }
            Datum::Placeholder(template) => {
                let mut placeholder = Robj::from(list!(self.get(template)));
                placeholder.set_class(["ergodic_placeholder"]).expect("a list can take a class");
                placeholder
            }
            Datum::Call(function, args) => {
                let args = args.iter().map(|arg| {
                    let value = self.get(arg.value);
                    (
                        arg.name.as_deref().unwrap_or(""),
                        if self.expressions.contains(&arg.value) { value } else { quoted(value) },
                    )
                });
                call(self.get(function), args)
            }
        };
        for &(name, value) in attributes {
            object.set_attrib(name, self.get(value)).expect("attributes that fit their object");
        }
        let object = self.keep(object);
        self.expressions.extend(is_expression.then_some(object));
        object
    }
}

pub fn numbers(object: &Robj) -> Arc<[f64]> {
    let widen = |x: i32| if x == i32::MIN { NA } else { f64::from(x) };
    match object.rtype() {
        Rtype::Doubles => object.as_real_slice().unwrap_or_default().into(),
        Rtype::Integers => {
            object.as_integer_slice().unwrap_or_default().iter().map(|&x| widen(x)).collect()
        }
        _ => object
            .as_logical_slice()
            .unwrap_or_default()
            .iter()
            .map(|x| if x.is_na() { NA } else { x.is_true().into() })
            .collect(),
    }
}

/// `strings` must be in UTF-8.
pub fn texts(strings: &Robj) -> Vec<Option<Name>> {
    strings
        .as_str_iter()
        .into_iter()
        .flatten()
        .map(|text| (!text.is_na()).then(|| text.into()))
        .collect()
}

/// An expression whose value is this one.
fn quoted(value: Robj) -> Robj {
    if value.is_language() || (value.is_symbol() && !value.is_missing_arg()) {
        let quote = base_env().local(sym!(quote)).expect("base R has quote()");
        return call(quote, [("", value)]);
    }
    value
}

fn call<'a>(function: Robj, args: impl IntoIterator<Item = (&'a str, Robj)>) -> Robj {
    let parts: Vec<_> = [("", function)].into_iter().chain(args).collect();
    let call = Robj::from(Pairlist::from_pairs(parts));
    // SAFETY: `call` is a fresh, protected pairlist, whose head and tail make the new call.
    unsafe {
        let list = call.get();
        Robj::from_sexp(extendr_ffi::Rf_lcons(extendr_ffi::CAR(list), extendr_ffi::CDR(list)))
    }
}

/// Calls one of R/compile-host.R's functions. `None` if R is on its way out, as after Ctrl-C.
pub fn ask(helpers: &Robj, name: &str, args: impl IntoIterator<Item = Robj>) -> Option<Robj> {
    let call =
        call(Symbol::from_string(name).into(), args.into_iter().map(|arg| ("", quoted(arg))));
    // SAFETY: the closure only borrows, and the result is protected until it is wrapped.
    unsafe {
        host::guarded(|| host::Rf_eval(call.get(), helpers.get()))
            .ok()
            .map(|value| Robj::from_sexp(value))
    }
}
