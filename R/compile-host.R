# What the compiler asks of R. Rust calls these by name; see src/rust/src/compile/r_host.rs.
# An evaluation answers with a list of one entry: its `value`, its `error`, or an `effect` in words.

host_lookup <- function(env, name, is_function) {
  mode <- if (is_function) "function" else "any"
  tryCatch(
    if (exists(name, env, mode = mode)) list(value = get(name, env, mode = mode)),
    ergodic_effect = function(effect) list(effect = conditionMessage(effect)),
    error = function(error) list(error = error)
  )
}

host_closure <- function(fn) {
  if (!is.primitive(fn)) list(formals = formals(fn), body = plain_body(fn), env = environment(fn))
}

# The package that a function is from, if any, and then its name there, if that can be found.
# `hint` is the name that it was called by. If `subject`, the function being compiled, is from a
# package, then that package is the user's own.
host_origin <- function(fn, hint, subject) {
  # Packages such as Matrix mask R's functions with generics, which plain vectors pass through.
  masked <- if (inherits(fn, "standardGeneric")) attr(fn@generic, "package")
  if (isTRUE(masked %in% c("base", "stats"))) {
    return(c(masked, fn@generic))
  }
  home <- environment(fn) %||% .BaseNamespaceEnv
  if (!isNamespace(home)) {
    return(NULL)
  }
  package <- getNamespaceName(home)
  is_named <- function(name) nzchar(name) && identical(home[[name]], fn)
  listed <- function_table()$name[function_table()$package == package]
  name <- if (is_named(hint)) hint else Find(is_named, listed)
  is_own <- !is.primitive(fn) && identical(home, topenv(environment(subject) %||% baseenv()))
  if (!is_own || isTRUE(name %in% listed)) c(package, name)
}

host_definition <- function(name) function_table()$definitions[[name]]

# Every function that the compiler knows: the table in Rust, and the lists in R/definitions-*.R.
function_table <- function() {
  if (is.null(session$functions)) {
    lists <- mget(ls(topenv(), pattern = "^definitions_"), envir = topenv())
    definitions <- c(list(), unlist(unname(lists), recursive = FALSE))
    defined <- as.character(names(definitions))
    builtins <- rust_builtins()
    session$functions <- list(
      package = c(builtins$package, sub("::.*", "", defined)),
      name = c(builtins$name, sub("^[^:]*::", "", defined)),
      compiles = c(builtins$compiles, rep(TRUE, length(defined))),
      effects = c("<<-", builtins$name[builtins$has_effect]),
      definitions = definitions
    )
  }
  session$functions
}

host_evaluate <- function(expr, scope, watch) {
  env <- scope_environment(scope)
  if (watch) watched(function() eval(expr, env), expr, env) else attempted(eval(expr, env))
}

host_tabulate <- function(expr, scope, names, values) {
  env <- scope_environment(scope)
  at <- function(value) {
    bindings <- rep(list(value), length(names))
    names(bindings) <- names
    eval(expr, bindings, env)
  }
  watched(function() lapply(values, at), expr, env)
}

# The variables of compiled code that have no value yet must not be passed over for outer ones.
scope_environment <- function(scope) {
  names(scope$values) <- scope$names
  env <- list2env(scope$values, parent = scope$parent)
  for (name in scope$hidden) makeActiveBinding(name, read_hidden, env)
  env
}

read_hidden <- function(value) interrupt_with("it reaches a variable that only compiled code has")

# It is not an error, so that no `try()` in the user's code can catch it.
interrupt_with <- function(effect) stop(new_condition("ergodic_effect", list(), effect))

attempted <- function(expr) {
  tryCatch(
    list(value = suppressWarnings(expr)),
    ergodic_effect = function(effect) list(effect = conditionMessage(effect)),
    error = function(error) list(error = error)
  )
}

# Calls `run`, which evaluates `expr` in `env`, and checks that its value is all that it gives.
watched <- function(run, expr, env) {
  if (names_effect(expr, env)) {
    return(list(effect = "it changes something outside itself"))
  }
  home <- globalenv()
  stream <- home$.Random.seed
  output <- rawConnection(raw(), "w")
  sink(output)
  level <- compiler::enableJIT(0L)
  on.exit({
    compiler::enableJIT(level)
    sink()
    close(output)
    if (!is.null(stream)) home$.Random.seed <- stream
  })
  once <- function() {
    prints <- function(...) interrupt_with("it prints")
    result <- withCallingHandlers(withVisible(run()), message = prints)
    if (!identical(stream, home$.Random.seed)) {
      interrupt_with("it draws random numbers in a way that does not compile")
    }
    if (length(rawConnectionValue(output))) prints()
    if (is.null(result$value) && !result$visible) interrupt_with("it is called only for its effect")
    result$value
  }
  attempted({
    value <- once()
    if (!identical(value, once(), ignore.environment = TRUE)) {
      interrupt_with("its value changes from call to call")
    }
    value
  })
}

# Whether the code, or any of the user's functions that it names, calls one with an effect.
names_effect <- function(expr, env, seen = utils::hashtab("address")) {
  names <- unique(all.names(expr))
  if (any(names %in% function_table()$effects)) {
    return(TRUE)
  }
  # A call that the compiler made holds its functions themselves.
  inline <- if (is.call(expr)) Filter(is.function, as.list(expr))
  named <- lapply(names, function(name) attempted(get0(name, env, mode = "function"))$value)
  has_effect <- function(fn) {
    if (typeof(fn) != "closure" || is_package_scope(environment(fn)) || !is.null(seen[[fn]])) {
      return(FALSE)
    }
    seen[[fn]] <- TRUE
    names_effect(body(fn), environment(fn), seen)
  }
  any(vapply(c(inline, named), has_effect, NA))
}
