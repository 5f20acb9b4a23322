//! Takes a value apart into the scalars and buffers that vary in its form, which phis and carries
//! can pass on, and puts it together again.

use std::rc::Rc;

use super::array::SHORT;
use super::form::{ArrayForm, Elements, Form, Slot};
use super::{Array, Attrs, Context, Data, List, OneOf, Value};
use crate::ir::{Buf, Facts, Stmt, Storage, Type, Var};

/// The parts of a value that vary.
#[derive(Default)]
pub struct Packed {
    /// Each scalar, with the facts that the form promises of it.
    pub scalars: Vec<(Var, Facts)>,
    /// Each buffer (`None` where the value has none to give), its length and its facts.
    pub buffers: Vec<(Option<Buf>, Var, Facts)>,
}

impl Context<'_> {
    /// Appends the parts of `value` that vary in a form that covers it.
    pub fn pack(&mut self, value: &Value, form: &Form, packed: &mut Packed) {
        match (form, value) {
            (Form::Dead | Form::Same(_) | Form::Lost(_), _) => {}
            (Form::OneOf(forms), _) => self.pack_options(value, forms, packed),
            (_, Value::OneOf(one)) => {
                // Options that have come to be of one kind: choose among their parts.
                let merged = self.choose_packed(one, form);
                packed.scalars.extend(merged.scalars);
                packed.buffers.extend(merged.buffers);
            }
            (Form::List(_, forms), _) => {
                for (at, form) in forms.iter().enumerate() {
                    let item =
                        if let Value::List(list) = value { &list.items[at] } else { &Value::Dead };
                    self.pack(item, form, packed);
                }
            }
            (Form::Array(form), _) => {
                let array = if let Value::Array(array) = value { Some(&**array) } else { None };
                self.pack_array(array, form, packed);
            }
        }
    }

    fn pack_options(&mut self, value: &Value, forms: &[Form], packed: &mut Packed) {
        let (selector, options) = match value {
            Value::OneOf(one) => (one.selector, one.options.clone()),
            Value::Dead => (self.int(0), Vec::new()),
            _ => (self.int(0), vec![value.clone()]),
        };
        let mut chosen = self.int(0);
        let mut members = vec![Vec::new(); forms.len()];
        for (at, option) in options.iter().enumerate() {
            let form = self.form_of(option, self.mark());
            let target = forms.iter().position(|it| self.same_kind(it, &form)).unwrap_or(0);
            members[target].push(at);
            let (at, target) = (self.int(at as i64), self.int(target as i64));
            let holds = self.eq(selector, at);
            chosen = self.select(holds, target, chosen);
        }
        packed.scalars.push((chosen, Facts::whole(0.0, forms.len() as f64 - 1.0)));
        for (form, members) in forms.iter().zip(members) {
            let value = match members[..] {
                [] => Value::Dead,
                [only] => options[only].clone(),
                _ => {
                    let keep = |(at, it): (usize, &Value)| {
                        if members.contains(&at) { it.clone() } else { Value::Dead }
                    };
                    Value::OneOf(Rc::new(OneOf {
                        selector,
                        options: options.iter().enumerate().map(keep).collect(),
                    }))
                }
            };
            self.pack(&value, form, packed);
        }
    }

    fn choose_packed(&mut self, one: &OneOf, form: &Form) -> Packed {
        let mut merged = Packed::default();
        self.pack(&one.options[0], form, &mut merged);
        for (at, option) in one.options.iter().enumerate().skip(1) {
            let mut other = Packed::default();
            self.pack(option, form, &mut other);
            let at = self.int(at as i64);
            let holds = self.eq(one.selector, at);
            for (kept, other) in merged.scalars.iter_mut().zip(&other.scalars) {
                kept.0 = self.select(holds, other.0, kept.0);
            }
            let targets = self.buffers_for(&merged);
            let blocks = [&other, &merged].map(|packed| {
                self.open_block(Vec::new());
                self.transfer(packed, &targets);
                self.close_block()
            });
            let [then, otherwise] = blocks;
            self.join(holds, then, otherwise, &[]);
            for ((kept, other), target) in
                merged.buffers.iter_mut().zip(&other.buffers).zip(targets)
            {
                *kept = (Some(target), self.select(holds, other.1, kept.1), kept.2);
            }
        }
        merged
    }

    fn pack_array(&mut self, array: Option<&Array>, form: &ArrayForm, packed: &mut Packed) {
        let mut part = |cx: &mut Self, slot: Slot, var: Option<Var>, ty| match slot {
            Slot::Same(var) => var,
            Slot::Varies(facts) => {
                let var = var.unwrap_or_else(|| cx.placeholder(facts, ty));
                packed.scalars.push((var, facts));
                var
            }
        };
        let len = part(self, form.len, array.map(|array| array.len), Type::Int);
        for (axis, &slot) in form.dim.iter().enumerate() {
            part(self, slot, array.map(|array| array.attrs.dim[axis]), Type::Int);
        }
        match &form.elements {
            Elements::Scalars(slots) => {
                for (at, &slot) in slots.iter().enumerate() {
                    let var = array.map(|array| self.nth(array, at));
                    part(self, slot, var, Type::Float);
                }
            }
            Elements::Buffer(facts) => {
                packed.buffers.push((array.map(|array| self.buffer_of(array)), len, *facts));
            }
        }
    }

    /// A value for a path that never uses it. Facts must hold on every path, so it obeys them.
    fn placeholder(&mut self, facts: Facts, ty: Type) -> Var {
        let value = if facts.lo > facts.hi { f64::NAN } else { 0f64.clamp(facts.lo, facts.hi) };
        if ty == Type::Int { self.int(value as i64) } else { self.float(value) }
    }

    /// New buffers for the packed ones to be transferred to.
    pub fn buffers_for(&mut self, packed: &Packed) -> Vec<Buf> {
        packed.buffers.iter().map(|part| self.buffer(Storage::Scratch, part.2)).collect()
    }

    /// Copies packed buffers to their targets, as if all at once.
    pub fn transfer(&mut self, packed: &Packed, targets: &[Buf]) {
        let mut sources = Vec::new();
        for (&(source, len, _), target) in packed.buffers.iter().zip(targets) {
            let is_overwritten = |buf: &Buf| buf != target && targets.contains(buf);
            sources.push(
                source.map(|buf| if is_overwritten(&buf) { self.duplicate(buf, len) } else { buf }),
            );
        }
        for ((source, &(_, len, _)), &to) in sources.into_iter().zip(&packed.buffers).zip(targets) {
            match source {
                Some(from) if from == to => {}
                Some(from) => self.push(Stmt::Copy { to, from, len }),
                None => self.push(Stmt::New { buf: to, len }),
            }
        }
    }

    /// The value with this form and these parts, in the order in which `pack` gave them.
    pub fn unpack(
        &mut self,
        form: &Form,
        scalars: &mut impl Iterator<Item = Var>,
        buffers: &mut impl Iterator<Item = Buf>,
    ) -> Value {
        match form {
            Form::Dead => Value::Dead,
            Form::Same(value) => value.clone(),
            Form::Lost(reason) => Value::Lost(reason),
            Form::List(list, forms) => {
                let items: Vec<_> =
                    forms.iter().map(|form| self.unpack(form, scalars, buffers)).collect();
                let lost = items.iter().find(|item| matches!(item, Value::Lost(_))).cloned();
                lost.unwrap_or_else(|| {
                    List { items, names: list.names.clone(), class: list.class.clone() }.into()
                })
            }
            Form::OneOf(forms) => {
                let selector = scalars.next().expect("a selector");
                let options: Vec<_> =
                    forms.iter().map(|form| self.unpack(form, scalars, buffers)).collect();
                let lost = options.iter().position(|option| matches!(option, Value::Lost(_)));
                match self.known(selector).or(lost) {
                    Some(at) => options[at].clone(),
                    None => Value::OneOf(Rc::new(OneOf { selector, options })),
                }
            }
            Form::Array(form) => {
                let mut part = |slot: &Slot| match *slot {
                    Slot::Same(var) => var,
                    Slot::Varies(_) => scalars.next().expect("a scalar"),
                };
                let len = part(&form.len);
                let attrs =
                    Attrs { dim: form.dim.iter().map(&mut part).collect(), ..form.attrs.clone() };
                let data = match &form.elements {
                    Elements::Scalars(slots) => Data::Scalars(slots.iter().map(part).collect()),
                    Elements::Buffer(_) => Data::Buffer(buffers.next().expect("a buffer")),
                };
                debug_assert!(!matches!(&data, Data::Scalars(vars) if vars.len() > SHORT));
                Array { mode: form.mode, len, data, attrs }.into()
            }
        }
    }
}
