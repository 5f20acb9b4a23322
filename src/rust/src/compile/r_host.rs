//! Answers the compiler's questions, by way of R/compile-host.R where they need R to run.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use ergodic_compiler::host::{Datum, Host, Object, Origin, Outcome, Scope, View};
use ergodic_compiler::syntax::{Lambda, Name};
use extendr_api::prelude::*;

use super::objects::{self, Objects};
use super::syntax;
use crate::entry::Fields;

pub struct RHost {
    pub objects: Objects,
    /// The package's namespace.
    helpers: Robj,
    /// The function that is being compiled.
    subject: Robj,
    closures: HashMap<Object, (Rc<Lambda>, Object)>,
}

impl RHost {
    pub fn new(helpers: Robj, subject: Robj) -> Self {
        RHost { objects: Objects::default(), helpers, subject, closures: HashMap::new() }
    }

    fn ask(&self, name: &str, args: impl IntoIterator<Item = Robj>) -> Option<Robj> {
        objects::ask(&self.helpers, name, args)
    }

    fn outcome(&mut self, answer: Option<Robj>) -> Outcome {
        let Some(answer) = answer.and_then(|answer| answer.as_list()) else {
            return Outcome::Effect("it was interrupted".into());
        };
        let content = answer.elt(0).unwrap_or_default();
        match answer.names().and_then(|mut names| names.next()) {
            Some("value") => Outcome::Value(self.objects.keep(content)),
            Some("error") => Outcome::Error(self.objects.keep(content)),
            _ => Outcome::Effect(content.as_str().unwrap_or_default().into()),
        }
    }

    fn scope(&self, scope: &Scope) -> Robj {
        let names = |names: &mut dyn Iterator<Item = &Name>| {
            names.map(|name| name.to_string()).collect::<Vec<_>>()
        };
        let values = scope.constants.iter().map(|constant| self.objects.get(constant.1));
        let scope = list!(
            parent = self.objects.get(scope.parent),
            names = names(&mut scope.constants.iter().map(|constant| &constant.0)),
            values = List::from_values(values),
            hidden = names(&mut scope.hidden.iter())
        );
        scope.into()
    }
}

impl Host for RHost {
    fn view(&mut self, object: Object) -> View {
        self.objects.view(object)
    }

    fn numbers(&mut self, object: Object) -> Arc<[f64]> {
        objects::numbers(&self.objects.get(object))
    }

    fn texts(&mut self, object: Object) -> Vec<Option<Name>> {
        let strings = self.objects.get(object);
        objects::texts(&self.ask("enc2utf8", [strings.clone()]).unwrap_or(strings))
    }

    fn origin(&mut self, function: Object, hint: Option<&str>) -> Origin {
        let origin = self.ask(
            "host_origin",
            [self.objects.get(function), hint.unwrap_or("").into(), self.subject.clone()],
        );
        let mut parts = objects::texts(&origin.unwrap_or_default())
            .into_iter()
            .flatten()
            .map(|it| it.to_string());
        Origin { package: parts.next(), name: parts.next() }
    }

    fn closure(&mut self, function: Object) -> Option<(Rc<Lambda>, Object)> {
        if !self.closures.contains_key(&function) {
            let parts = self.ask("host_closure", [self.objects.get(function)])?;
            let parts = parts.as_list().filter(|parts| !parts.is_empty())?;
            let lambda = syntax::lambda(
                &mut self.objects,
                &parts.field("formals"),
                &parts.field("body"),
                function,
                0,
            )?;
            self.closures.insert(function, (lambda, self.objects.keep(parts.field("env"))));
        }
        self.closures.get(&function).cloned()
    }

    fn definition(&mut self, package: &str, name: &str) -> Option<Object> {
        let definition = self.ask("host_definition", [format!("{package}::{name}").into()])?;
        (!definition.is_null()).then(|| self.objects.keep(definition))
    }

    fn lookup(&mut self, env: Object, name: &str, function: bool) -> Option<Outcome> {
        let answer = self.ask("host_lookup", [self.objects.get(env), name.into(), function.into()]);
        (!answer.as_ref().is_some_and(Robj::is_null)).then(|| self.outcome(answer))
    }

    fn deparse(&mut self, expr: Object) -> String {
        let text = self.ask("one_line", [self.objects.get(expr)]).unwrap_or_default();
        text.as_str().unwrap_or_default().into()
    }

    fn make(&mut self, datum: Datum, attributes: &[(&str, Object)]) -> Object {
        self.objects.make(datum, attributes)
    }

    fn evaluate(&mut self, expr: Object, scope: &Scope, watch: bool) -> Outcome {
        let answer =
            self.ask("host_evaluate", [self.objects.get(expr), self.scope(scope), watch.into()]);
        self.outcome(answer)
    }

    fn tabulate(&mut self, expr: Object, scope: &Scope, names: &[Name], values: Object) -> Outcome {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let args =
            [self.objects.get(expr), self.scope(scope), names.into(), self.objects.get(values)];
        let answer = self.ask("host_tabulate", args);
        self.outcome(answer)
    }
}
