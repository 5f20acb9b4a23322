//! The compiler's entry points, for R/compile.R.

mod objects;
mod r_host;
mod replay;
mod syntax;
mod trial;

use std::sync::Arc;

use ergodic_compiler::front::{Argument, Failure, Input, Obstacle, Options, Request, Rows};
use ergodic_compiler::syntax::Arg;
use ergodic_compiler::{Engine, Executable, Extent, Goal, front};
use extendr_api::prelude::*;

pub use objects::ask;

use crate::entry::{Fields, respond};
use r_host::RHost;

/// What a `handle` in R points to.
#[derive(Clone)]
pub struct Code {
    pub executable: Arc<Executable>,
    /// The sites that guard what was not compiled, whose failure is no error of the user's.
    pub limits: Vec<usize>,
}

type Handle = ExternalPtr<Code>;

impl Code {
    fn new(executable: Executable, failures: &[Failure]) -> Self {
        let is_limit = |&site: &usize| {
            matches!(failures[site], Failure::Assumption | Failure::Unsupported { .. })
        };
        let limits = (0..failures.len()).filter(is_limit).collect();
        Self { executable: Arc::new(executable), limits }
    }

    pub fn behind(handle: &Robj) -> &Self {
        <&Handle>::try_from(handle).expect("a handle to compiled code").addr()
    }

    /// `None` for a prepared routine that runs in R.
    pub fn of(routine: &Robj) -> Option<Self> {
        Some(Self::behind(&routine.optional("compiled")?.field("handle")).clone())
    }
}

// Compiles a routine, and gives either an `obstacle`, or the code and what its checks mean.
#[extendr]
fn rust_compile(routine: List, settings: List) -> Robj {
    respond(|| {
        let mut host = RHost::new(settings.field("helpers"), routine.field("fn"));
        let request = Request {
            function: host.objects.keep(routine.field("fn")),
            env: host.objects.keep(base_env().into()),
            args: arguments(&mut host, &routine.list("args")),
            output: Extent { fixed: settings.count("fixed"), per_row: settings.count("per_row") },
        };
        let goal = Goal {
            options: Options {
                literal: settings.flag("literal"),
                general: settings.flag("general"),
            },
            gradient: settings.flag("gradient"),
            engine: if settings.flag("native") { Engine::Native } else { Engine::Interpreter },
        };
        Ok(match ergodic_compiler::compile(&mut host, &request, goal) {
            Err(obstacle) => list!(obstacle = describe_obstacle(&host, obstacle)),
            Ok((executable, failures)) => list!(
                engine =
                    if executable.engine() == Engine::Native { "native" } else { "interpreter" },
                is_random = executable.is_random(),
                is_row_wise = executable.is_row_wise(),
                handle = Handle::new(Code::new(executable, &failures)),
                failures =
                    List::from_values(failures.into_iter().map(|it| describe_failure(&host, it)))
            ),
        })
    })
}

fn arguments(host: &mut RHost, args: &List) -> Vec<Arg<Argument>> {
    let is_input = |value: &Robj| value.inherits("ergodic_input");
    let is_named = args.names().is_some();
    let argument = |(name, value): (&str, Robj)| Arg {
        name: (is_named && !name.is_empty()).then(|| name.into()),
        value: match value.as_list() {
            Some(input) if is_input(&value) => Argument::Input(Input {
                example: host.objects.keep(input.field("example")),
                slot: input.count("slot"),
                offset: input.count("offset"),
                rows: match (input.flag("by_row"), input.flag("row_count")) {
                    (_, true) => Rows::Count,
                    (true, _) => Rows::Each,
                    _ => Rows::Fixed,
                },
                range: range_of(&input),
            }),
            Some(list) if list.values().any(|item| is_input(&item)) => {
                Argument::List(arguments(host, &list))
            }
            _ => Argument::Constant(host.objects.keep(value)),
        },
    };
    args.iter().map(argument).collect()
}

/// The least and the greatest value of an input that is whole numbers.
fn range_of(input: &List) -> Option<(f64, f64)> {
    let range = objects::numbers(&input.optional("range")?);
    Some((*range.first()?, *range.last()?))
}

fn describe_obstacle(host: &RHost, obstacle: Obstacle) -> List {
    let mend = obstacle.mend.map_or(Robj::from(()), Robj::from);
    list!(call = host.objects.optional(obstacle.call), reason = obstacle.reason, mend = mend)
}

fn describe_failure(host: &RHost, failure: Failure) -> List {
    let objects = &host.objects;
    match failure {
        Failure::Message { message, call } => {
            list!(kind = "message", message = message, call = objects.optional(call))
        }
        Failure::Condition(condition) => {
            list!(kind = "condition", condition = objects.get(condition))
        }
        Failure::Call { call, caller } => {
            list!(kind = "call", call = objects.get(call), caller = objects.optional(caller))
        }
        Failure::ResultLength => list!(kind = "length"),
        Failure::Assumption => list!(kind = "assumption"),
        Failure::Unsupported { reason, call } => {
            list!(kind = "unsupported", reason = reason, call = objects.optional(call))
        }
    }
}

// Makes `handle` run the code of `other`, for every routine that holds it.
#[extendr]
fn rust_replace_compiled(mut handle: Robj, other: Robj) {
    *<&mut Handle>::try_from(&mut handle).expect("a handle to compiled code").addr_mut() =
        Code::behind(&other).clone();
}

// The programs behind a handle, as text.
#[extendr]
fn rust_show_compiled(handle: Robj) -> Vec<String> {
    let code = Code::behind(&handle).executable.code();
    let derivative = code.derivatives.iter().map(|derivatives| &derivatives.with_value);
    [&code.value].into_iter().chain(derivative).map(ToString::to_string).collect()
}

#[extendr]
fn rust_builtins() -> List {
    let entries: Vec<_> = front::builtin_names().collect();
    list!(
        package = entries.iter().map(|entry| entry.package).collect::<Vec<_>>(),
        name = entries.iter().map(|entry| entry.name).collect::<Vec<_>>(),
        compiles = entries.iter().map(|entry| entry.compiles).collect::<Vec<_>>(),
        has_effect = entries.iter().map(|entry| entry.has_effect).collect::<Vec<_>>()
    )
}

extendr_module! {
    mod compile;
    use trial;
    fn rust_compile;
    fn rust_replace_compiled;
    fn rust_show_compiled;
    fn rust_builtins;
}
