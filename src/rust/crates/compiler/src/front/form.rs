//! What values have in common where paths meet, after a branch or at the top of a loop.
//!
//! A form says which parts of a value are the same on every path, and which vary.

use std::rc::Rc;

use super::scope::{Env, Mark};
use super::{Array, Attrs, Class, Context, List, Names, Value};
use crate::host::Mode;
use crate::ir::{Facts, MAX_LEN, Op, Var};

/// A variable may hold this many kinds of value.
const MAX_OPTIONS: usize = 8;

#[derive(Clone)]
pub enum Form {
    /// No value yet.
    Dead,
    Same(Value),
    Array(Box<ArrayForm>),
    /// The list gives the names and class.
    List(Rc<List>, Vec<Form>),
    OneOf(Vec<Form>),
    Lost(&'static str),
}

#[derive(Clone)]
pub struct ArrayForm {
    pub mode: Mode,
    pub len: Slot,
    pub dim: Vec<Slot>,
    /// All but `dim`.
    pub attrs: Attrs,
    pub elements: Elements,
}

#[derive(Clone)]
pub enum Elements {
    Scalars(Vec<Slot>),
    Buffer(Facts),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Same(Var),
    Varies(Facts),
}

/// How far a form had to change to cover another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    None,
    /// More of its numbers vary, or vary more widely.
    Numbers,
    /// Its length or its kind now varies.
    Structure,
}

impl Context<'_> {
    /// The form of one value, for use outside the code that began at `mark`.
    pub fn form_of(&mut self, value: &Value, mark: Mark) -> Form {
        match value {
            Value::Dead => Form::Dead,
            Value::Lost(reason) => Form::Lost(reason),
            Value::List(list) => Form::List(
                list.clone(),
                list.items.iter().map(|item| self.form_of(item, mark)).collect(),
            ),
            Value::OneOf(one) => {
                Form::OneOf(one.options.iter().map(|it| self.form_of(it, mark)).collect())
            }
            Value::Array(array) if self.is_constant(value) && self.short(array.len).is_none() => {
                Form::Same(value.clone())
            }
            Value::Array(array) => Form::Array(Box::new(self.array_form(array, mark))),
            _ if value
                .captures(&|env| matches!(env, Env::Frame(frame) if frame >= mark.frames)) =>
            {
                Form::Lost(
                    "it uses a closure that another function made in a run-time branch or loop",
                )
            }
            _ => Form::Same(value.clone()),
        }
    }

    fn array_form(&mut self, array: &Array, mark: Mark) -> ArrayForm {
        let slot = |cx: &Self, var: Var| {
            let is_visible =
                (var.0 as usize) < mark.vars || matches!(cx.op(var), Op::Const(_) | Op::Rows);
            if is_visible { Slot::Same(var) } else { Slot::Varies(cx.facts(var)) }
        };
        let elements = match self.elements(array) {
            Some(vars) => Elements::Scalars(vars.iter().map(|&var| slot(self, var)).collect()),
            None => Elements::Buffer(self.facts_of(array)),
        };
        let lasting = |names: &Names| match names {
            Names::Known(known) if !self.has_constant_elements(known) => Names::Unknown,
            _ => names.clone(),
        };
        let attrs = Attrs {
            names: lasting(&array.attrs.names),
            dim: Vec::new(),
            dimnames: array.attrs.dimnames.iter().map(lasting).collect(),
            class: array.attrs.class.clone(),
        };
        let dim = array.attrs.dim.iter().map(|&extent| slot(self, extent)).collect();
        ArrayForm { mode: array.mode, len: slot(self, array.len), dim, attrs, elements }
    }

    /// Makes `form` cover `other` too. With `widen`, bounds that move go far, as loops need.
    pub fn absorb(&mut self, form: &mut Form, other: Form, widen: bool) -> Growth {
        match (&mut *form, other) {
            (_, Form::Dead) | (Form::Lost(_), _) => Growth::None,
            (Form::Dead, other) | (_, other @ Form::Lost(_)) => {
                *form = other;
                Growth::Numbers
            }
            (_, Form::OneOf(options)) => {
                let growths = options.into_iter().map(|option| self.absorb(form, option, widen));
                growths.max().unwrap_or(Growth::None)
            }
            (Form::OneOf(options), other) => {
                if let Some(option) =
                    options.iter_mut().find(|option| self.same_kind(option, &other))
                {
                    return self.absorb(option, other, widen);
                }
                options.push(other);
                if options.len() > MAX_OPTIONS {
                    *form =
                        Form::Lost("it uses a variable whose structure depends on run-time values");
                }
                Growth::Structure
            }
            (this, other) if !self.same_kind(this, &other) => {
                *form = Form::OneOf(vec![form.clone(), other]);
                Growth::Structure
            }
            (Form::List(_, items), Form::List(_, others)) => {
                let growths =
                    items.iter_mut().zip(others).map(|(item, it)| self.absorb(item, it, widen));
                growths.max().unwrap_or(Growth::None)
            }
            (Form::Same(a), Form::Same(b)) if a.is(&b) => Growth::None,
            (this, other) => {
                let was_constant = matches!(this, Form::Same(_));
                let (Some(mut array), Some(other)) =
                    (self.as_array_form(this), self.as_array_form(&other))
                else {
                    unreachable!("forms of one kind")
                };
                let growth = self.absorb_array(&mut array, other, widen);
                *form = Form::Array(Box::new(array));
                growth.max(if was_constant { Growth::Numbers } else { Growth::None })
            }
        }
    }

    fn as_array_form(&mut self, form: &Form) -> Option<ArrayForm> {
        match form {
            Form::Array(array) => Some((**array).clone()),
            Form::Same(Value::Array(array)) => Some(self.array_form(array, self.mark())),
            _ => None,
        }
    }

    /// Whether code compiled for one form could serve both, without a run-time choice.
    pub fn same_kind(&mut self, a: &Form, b: &Form) -> bool {
        let same_class = |cx: &mut Self, a: &Class, b: &Class| match (a, b) {
            (Class::Factor(a), Class::Factor(b)) => cx.same_constants(a, b),
            _ if a.is_transparent() => b.is_transparent(),
            _ => std::mem::discriminant(a) == std::mem::discriminant(b),
        };
        match (a, b) {
            (Form::Same(a), Form::Same(b)) if a.is(b) => true,
            (Form::List(a, _), Form::List(b, _)) => {
                a.items.len() == b.items.len()
                    && a.names == b.names
                    && same_class(self, &a.class, &b.class)
            }
            _ => {
                let (Some(a), Some(b)) = (self.as_array_form(a), self.as_array_form(b)) else {
                    return false;
                };
                // A logical indexes differently from a number, but a vector of NAs passes for any.
                let family = |mode| if mode == Mode::Integer { Mode::Double } else { mode };
                let is_blank = |array: &ArrayForm| {
                    let facts = self.element_facts(&array.elements);
                    array.mode == Mode::Logical && facts.lo > facts.hi
                };
                (family(a.mode) == family(b.mode) || is_blank(&a) || is_blank(&b))
                    && a.dim.len() == b.dim.len()
                    && same_class(self, &a.attrs.class, &b.attrs.class)
            }
        }
    }

    fn same_constants(&mut self, a: &Array, b: &Array) -> bool {
        (a.len == b.len && a.data == b.data)
            || self.constants(a).is_some_and(|a| self.constants(b).is_some_and(|b| a == b))
    }

    /// The names that two paths agree on, for use after both.
    pub fn shared_names(&mut self, a: &Names, b: &Names) -> Names {
        match (a, b) {
            (Names::None, Names::None) => Names::None,
            (Names::Known(x), Names::Known(y))
                if self.has_constant_elements(x) && self.same_constants(x, y) =>
            {
                a.clone()
            }
            _ => Names::Unknown,
        }
    }

    fn slot_facts(&self, slot: Slot) -> Facts {
        match slot {
            Slot::Same(var) => self.facts(var),
            Slot::Varies(facts) => facts,
        }
    }

    fn element_facts(&self, elements: &Elements) -> Facts {
        match elements {
            Elements::Scalars(slots) => {
                slots.iter().fold(Facts::NONE, |all, &it| all.join(self.slot_facts(it)))
            }
            Elements::Buffer(facts) => *facts,
        }
    }

    fn absorb_array(&mut self, form: &mut ArrayForm, other: ArrayForm, widen: bool) -> Growth {
        let join = |a: Facts, b: Facts| if widen { a.widen(b) } else { a.join(b) };
        let mut growth = Growth::None;
        let mut merge = |slot: &mut Slot, other: Slot, is_extent: bool| {
            if *slot != other {
                let mut facts = join(self.slot_facts(*slot), self.slot_facts(other));
                if is_extent {
                    facts = Facts::whole(facts.lo.max(0.0), facts.hi.min(MAX_LEN as f64));
                }
                growth = growth.max(match *slot {
                    Slot::Varies(old) if old == facts => Growth::None,
                    Slot::Same(_) if is_extent => Growth::Structure,
                    _ => Growth::Numbers,
                });
                *slot = Slot::Varies(facts);
            }
        };
        merge(&mut form.len, other.len, true);
        form.dim.iter_mut().zip(&other.dim).for_each(|(slot, &other)| merge(slot, other, true));
        match (&mut form.elements, &other.elements) {
            (Elements::Scalars(slots), Elements::Scalars(others))
                if slots.len() == others.len() =>
            {
                slots.iter_mut().zip(others).for_each(|(slot, &other)| merge(slot, other, false));
            }
            (elements, others) => {
                let facts = join(self.element_facts(elements), self.element_facts(others));
                if !matches!(elements, Elements::Buffer(old) if *old == facts) {
                    growth = growth.max(Growth::Numbers);
                }
                *elements = Elements::Buffer(facts);
            }
        }
        if other.mode > form.mode {
            form.mode = other.mode;
            growth = growth.max(Growth::Numbers);
        }
        let attrs = &mut form.attrs;
        if attrs.dimnames.len() < other.attrs.dimnames.len() {
            attrs.dimnames.resize(other.attrs.dimnames.len(), Names::None);
        }
        let others = (0..attrs.dimnames.len()).map(|axis| other.attrs.dimnames(axis));
        let others: Vec<_> = others.chain([other.attrs.names.clone()]).collect();
        for (names, other) in attrs.dimnames.iter_mut().chain([&mut attrs.names]).zip(others) {
            let shared = self.shared_names(names, &other);
            if matches!(shared, Names::Unknown) && !matches!(names, Names::Unknown) {
                growth = growth.max(Growth::Numbers);
            }
            *names = shared;
        }
        growth
    }
}
