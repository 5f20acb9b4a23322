//! Functions that R must not evaluate at compile time, although their arguments are constants.
//! A branch that is never taken is compiled too, so what they do could not be left to chance.

use super::Builtin;

const PRINTS: &str = "it prints or plots, which compiled code cannot do";
const ACTS: &str = "it acts on files or on the R session, which compiled code cannot do";
const VARIES: &str = "its value changes from call to call";
const REFLECTS: &str = "it works on R's own variables or calls, which compiled code does not have";
const DISPATCHES: &str = "it dispatches on a class";
const IS_NATIVE: &str = "it calls C or Fortran code";

pub const BUILTINS: &[Builtin] = &[
    Builtin::syntax("cannot_compile", |cx, call, env| {
        let [reason] = super::language::exprs(cx, call)?;
        let reason = cx.operand(reason, env)?;
        let reason = cx.constant_text(&reason).unwrap_or_default();
        Err(cx.obstacle(&reason))
    })
    .from("ergodic"),
    Builtin::effect("warning", "it warns, which compiled code cannot do"),
    Builtin::effect("set.seed", "it sets R's seed, which compiled code does not use"),
    Builtin::effect("print", PRINTS),
    Builtin::effect("cat", PRINTS),
    Builtin::effect("message", PRINTS),
    Builtin::effect("writeLines", PRINTS),
    Builtin::effect("plot", PRINTS),
    Builtin::effect("assign", ACTS),
    Builtin::effect("attach", ACTS),
    Builtin::effect("browser", ACTS),
    Builtin::effect("file.copy", ACTS),
    Builtin::effect("file.create", ACTS),
    Builtin::effect("file.remove", ACTS),
    Builtin::effect("file.rename", ACTS),
    Builtin::effect("q", ACTS),
    Builtin::effect("quit", ACTS),
    Builtin::effect("save", ACTS),
    Builtin::effect("save.image", ACTS),
    Builtin::effect("saveRDS", ACTS),
    Builtin::effect("setwd", ACTS),
    Builtin::effect("sink", ACTS),
    Builtin::effect("source", ACTS),
    Builtin::effect("system", ACTS),
    Builtin::effect("system2", ACTS),
    Builtin::effect("Sys.setenv", ACTS),
    Builtin::effect("Sys.sleep", ACTS),
    Builtin::effect("unlink", ACTS),
    Builtin::effect("write", ACTS),
    Builtin::effect("write.csv", ACTS).from("utils"),
    Builtin::effect("write.table", ACTS).from("utils"),
    Builtin::effect("proc.time", VARIES),
    Builtin::effect("readline", VARIES),
    Builtin::effect("Sys.getpid", VARIES),
    Builtin::effect("Sys.time", VARIES),
    Builtin::refused("delayedAssign", REFLECTS),
    Builtin::refused("environment", REFLECTS),
    Builtin::refused("eval", REFLECTS),
    Builtin::refused("evalq", REFLECTS),
    Builtin::refused("exists", REFLECTS),
    Builtin::refused("list2env", REFLECTS),
    Builtin::refused("ls", REFLECTS),
    Builtin::refused("match.call", REFLECTS),
    Builtin::refused("nargs", REFLECTS),
    Builtin::refused("new.env", REFLECTS),
    Builtin::refused("on.exit", REFLECTS),
    Builtin::refused("parent.frame", REFLECTS),
    Builtin::refused("Recall", REFLECTS),
    Builtin::refused("rm", REFLECTS),
    Builtin::refused("substitute", REFLECTS),
    Builtin::refused("sys.call", REFLECTS),
    Builtin::refused("sys.function", REFLECTS),
    Builtin::refused("NextMethod", DISPATCHES),
    Builtin::refused("standardGeneric", DISPATCHES),
    Builtin::refused("UseMethod", DISPATCHES),
    Builtin::refused(".C", IS_NATIVE),
    Builtin::refused(".Call", IS_NATIVE),
    Builtin::refused(".External", IS_NATIVE),
    Builtin::refused(".External2", IS_NATIVE),
    Builtin::refused(".Fortran", IS_NATIVE),
    Builtin::refused(".Internal", IS_NATIVE),
];
