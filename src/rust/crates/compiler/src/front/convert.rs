//! Constants on their way between R and the compiler.

use std::rc::Rc;

use super::array::SHORT;
use super::builtins;
use super::{Array, Attrs, Class, Context, Data, Function, FunctionKind, List, Names, Value};
use crate::host::{Attributes, Datum, Mode, Object, View};
use crate::ir::{Buf, NA, Var};
use crate::syntax::Name;

/// Lists nested more deeply than this are left to R.
const MAX_NESTING: usize = 32;

/// Classes whose methods leave arithmetic and indexing alone.
const TRANSPARENT: [&str; 7] = ["ts", "mts", "matrix", "array", "table", "xtabs", "AsIs"];

impl Context<'_> {
    pub fn import(&mut self, object: Object) -> Value {
        self.import_as(object, None, 0)
    }

    /// `hint` is the name by which the object was found.
    pub fn import_as(&mut self, object: Object, hint: Option<&str>, nesting: usize) -> Value {
        if let Some(value) = self.imports.get(&object) {
            return value.clone();
        }
        let value = match self.host.view(object) {
            View::Null => Value::Null,
            View::Atomic { mode, len, attributes } => {
                let mut array = Array::new(mode, self.int(len as i64), Data::Host(object));
                if len <= SHORT {
                    let values = self.read_numbers(object, mode);
                    array = self.numbers(mode, &values);
                }
                array.with_attrs(self.import_attrs(&attributes)).into()
            }
            View::List { items, attributes }
                if nesting < MAX_NESTING && attributes.dim.is_empty() =>
            {
                let items =
                    items.iter().map(|&item| self.import_as(item, None, nesting + 1)).collect();
                let names = attributes.names.map(|names| {
                    self.host.texts(names).into_iter().map(Option::unwrap_or_default).collect()
                });
                let class = match attributes.class.last().map(String::as_str) {
                    None => Class::Plain,
                    Some("data.frame") => Class::DataFrame,
                    Some(_) => Class::Other,
                };
                List { items, names, class }.into()
            }
            View::Function => {
                let kind = self.identify(object, hint);
                Value::Function(Rc::new(Function { kind, object: Some(object) }))
            }
            View::List { .. } | View::Other => Value::Foreign(object),
        };
        if let Some(address) = address(&value) {
            self.origins.insert(address, object);
        }
        self.imports.insert(object, value.clone());
        value
    }

    fn identify(&mut self, function: Object, hint: Option<&str>) -> FunctionKind {
        let origin = self.host.origin(function, hint);
        let Some(package) = origin.package else { return FunctionKind::User };
        let Some(name) = origin.name else { return FunctionKind::Packaged };
        match builtins::find(&package, &name) {
            Some(builtin) => FunctionKind::Builtin(builtin),
            None => match self.host.definition(&package, &name) {
                Some(definition) => FunctionKind::Defined(definition),
                // A definition's helper is its own definition, so its obstacles keep their reasons.
                None if package == "ergodic" && self.hidden_calls > 0 => {
                    FunctionKind::Defined(function)
                }
                None => FunctionKind::Packaged,
            },
        }
    }

    fn import_attrs(&mut self, attributes: &Attributes) -> Attrs {
        let dim = attributes.dim.iter().map(|&extent| self.int(extent as i64)).collect();
        let dimnames = attributes.dimnames.iter().map(|&names| self.import_names(names)).collect();
        let mut attrs = Attrs::shaped(dim, dimnames);
        if attrs.names.is_none() {
            attrs.names = self.import_names(attributes.names);
        }
        let class = &attributes.class;
        attrs.class = match self.import_names(attributes.levels) {
            Names::Known(levels) if class.iter().any(|class| class == "factor") => {
                Class::Factor(levels)
            }
            _ if !class.iter().all(|class| TRANSPARENT.contains(&class.as_str())) => Class::Other,
            _ if !class.is_empty() || attributes.dim.len() == 1 => Class::Decorated,
            _ => Class::Plain,
        };
        attrs
    }

    fn import_names(&mut self, names: Option<Object>) -> Names {
        match names.map(|names| self.import(names)) {
            None => Names::None,
            Some(Value::Array(names)) if names.mode == Mode::Text => {
                Names::Known(Rc::new(names.bare()))
            }
            Some(_) => Names::Unknown,
        }
    }

    fn read_numbers(&mut self, object: Object, mode: Mode) -> std::sync::Arc<[f64]> {
        if mode != Mode::Text {
            return self.host.numbers(object);
        }
        let texts = self.host.texts(object);
        texts.iter().map(|text| text.as_ref().map_or(NA, |text| self.code(text))).collect()
    }

    /// The constant buffer that holds an R vector.
    pub fn read_elements(&mut self, object: Object, mode: Mode) -> Buf {
        if let Some(&buf) = self.host_buffers.get(&object) {
            return buf;
        }
        let values = self.read_numbers(object, mode);
        let buf = self.constant_buffer(values);
        self.host_buffers.insert(object, buf);
        buf
    }

    /// The number that stands for a string.
    pub fn code(&mut self, text: &str) -> f64 {
        if let Some(&code) = self.codes.get(text) {
            return code as f64;
        }
        self.strings.push(text.into());
        self.codes.insert(text.into(), self.strings.len() - 1);
        (self.strings.len() - 1) as f64
    }

    pub fn text_var(&mut self, text: &str) -> Var {
        let code = self.code(text);
        self.float(code)
    }

    pub fn texts(&mut self, texts: &[impl AsRef<str>]) -> Array {
        let codes: Vec<_> = texts.iter().map(|text| self.code(text.as_ref())).collect();
        self.numbers(Mode::Text, &codes)
    }

    pub fn names_from(&mut self, texts: &[impl AsRef<str>]) -> Names {
        Names::Known(Rc::new(self.texts(texts)))
    }

    /// The strings of a constant character vector, with `None` for NA.
    pub fn constant_texts(&mut self, array: &Array) -> Option<Vec<Option<Name>>> {
        let codes = self.constants(array).filter(|_| array.mode == Mode::Text)?;
        Some(
            codes
                .iter()
                .map(|&code| (!code.is_nan()).then(|| self.strings[code as usize].clone()))
                .collect(),
        )
    }

    /// The string, if the value is a single constant one.
    pub fn constant_text(&mut self, value: &Value) -> Option<Name> {
        match value {
            Value::Array(array) if self.is_scalar(array) => self.constant_texts(array)?.pop()?,
            _ => None,
        }
    }

    /// Whether all of the value is known at compile time. A closure made by compiled code is not.
    pub fn is_constant(&self, value: &Value) -> bool {
        match value {
            Value::Null | Value::Empty | Value::Foreign(_) => true,
            _ if self.origin(value).is_some() => true,
            Value::Array(array) => {
                self.has_constant_elements(array) && self.are_constant(&array.attrs)
            }
            Value::List(list) => list.items.iter().all(|item| self.is_constant(item)),
            Value::Function(function) => function.object.is_some(),
            _ => false,
        }
    }

    fn are_constant(&self, attrs: &Attrs) -> bool {
        let is_constant = |names: &Names| match names {
            Names::None => true,
            Names::Known(names) => self.has_constant_elements(names),
            Names::Unknown => false,
        };
        attrs.dim.iter().all(|&extent| self.known(extent).is_some())
            && attrs.dimnames.iter().chain([&attrs.names]).all(is_constant)
            && matches!(attrs.class, Class::Plain | Class::Decorated | Class::Factor(_))
    }

    fn origin(&self, value: &Value) -> Option<Object> {
        self.origins.get(&address(value)?).copied()
    }

    /// R's form of a constant.
    pub fn export(&mut self, value: &Value) -> Option<Object> {
        if let Some(object) = self.origin(value) {
            return Some(object);
        }
        match value {
            Value::Null => Some(self.host.make(Datum::Null, &[])),
            Value::Empty => Some(self.host.make(Datum::Empty, &[])),
            Value::Foreign(object) => Some(*object),
            Value::Function(function) => function.object.or_else(|| self.export_closure(function)),
            Value::Array(array) if self.is_constant(value) => self.export_array(array),
            Value::List(list) => self.export_list(list),
            _ => None,
        }
    }

    fn export_array(&mut self, array: &Array) -> Option<Object> {
        let attrs = &array.attrs;
        let mut attributes = Vec::new();
        if !attrs.dim.is_empty() {
            let dim: Option<Vec<_>> =
                attrs.dim.iter().map(|&n| Some(self.known(n)? as f64)).collect();
            attributes.push(("dim", self.host.make(Datum::Numbers(Mode::Integer, &dim?), &[])));
        }
        if !attrs.dimnames.is_empty() {
            let each: Option<Vec<_>> =
                attrs.dimnames.iter().map(|names| self.export_names(names)).collect();
            attributes.push(("dimnames", self.host.make(Datum::List(&each?), &[])));
        }
        if !attrs.names.is_none() {
            attributes.push(("names", self.export_names(&attrs.names)?));
        }
        if let Class::Factor(levels) = &attrs.class {
            attributes.push(("levels", self.export_array(levels)?));
            attributes.push(("class", self.export_text("factor")));
        }
        Some(if array.mode == Mode::Text {
            let texts = self.constant_texts(array)?;
            self.host.make(Datum::Texts(&texts), &attributes)
        } else {
            let values = self.constants(array)?;
            self.host.make(Datum::Numbers(array.mode, &values), &attributes)
        })
    }

    fn export_names(&mut self, names: &Names) -> Option<Object> {
        match names {
            Names::None => self.export(&Value::Null),
            Names::Known(names) => self.export_array(names),
            Names::Unknown => None,
        }
    }

    fn export_text(&mut self, text: &str) -> Object {
        self.host.make(Datum::Texts(&[Some(text.into())]), &[])
    }

    fn export_list(&mut self, list: &List) -> Option<Object> {
        let items = list.items.iter().map(|item| self.export(item)).collect::<Option<Vec<_>>>()?;
        let mut attributes = Vec::new();
        if let Some(names) = &list.names {
            let names: Vec<_> = names.iter().cloned().map(Some).collect();
            attributes.push(("names", self.host.make(Datum::Texts(&names), &[])));
        }
        match list.class {
            Class::Plain | Class::Decorated => {}
            Class::DataFrame => {
                let rows = self.frame_rows(list);
                let compact = [NA, -(self.known(rows)? as f64)];
                attributes.push((
                    "row.names",
                    self.host.make(Datum::Numbers(Mode::Integer, &compact), &[]),
                ));
                attributes.push(("class", self.export_text("data.frame")));
            }
            _ => return None,
        }
        Some(self.host.make(Datum::List(&items), &attributes))
    }

    /// The number of rows of a data frame.
    pub fn frame_rows(&mut self, frame: &List) -> Var {
        match frame.items.first() {
            Some(Value::Array(column)) => column.attrs.dim.first().copied().unwrap_or(column.len),
            Some(Value::List(column)) => self.int(column.items.len() as i64),
            _ => self.int(0),
        }
    }
}

/// Identifies an imported value, which the table of imports keeps alive.
fn address(value: &Value) -> Option<*const ()> {
    match value {
        Value::Array(array) => Some(Rc::as_ptr(array).cast()),
        Value::List(list) => Some(Rc::as_ptr(list).cast()),
        _ => None,
    }
}
