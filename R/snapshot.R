# Snapshots of users' functions, so that a fit goes on describing the model that it was run on when
# globals change, and in another R process.

# A copy of `x`, usually a list, in which each function has its own copy of the variables and
# helpers that it names. What packages provide is left where it is. R shares the values themselves
# until one side changes them, so this costs no memory.
#
# With `keep_effects`, what the functions change is still seen outside: environments are shared, and
# if any function uses `<<-`, nothing is copied.
#
# The environment `job` is left with the `names` that the functions use.
snapshot <- function(x, keep_effects = FALSE, job = new.env()) {
  list2env(list(twins = utils::hashtab("address"), keep_effects = keep_effects), job)
  copy <- copy_value(x, job)
  copy_methods(job)
  if (keep_effects && isTRUE(job$has_effects)) x else copy
}

copy_value <- function(value, job) {
  if (is.object(value)) job$classes <- union(job$classes, oldClass(value))
  if (typeof(value) == "closure" && !is_package_scope(environment(value))) {
    copy_variables(value, job)
    environment(value) <- twin_of(environment(value), job)
  } else if (!job$keep_effects && is_local_scope(value)) {
    twin <- twin_of(value, job)
    for (name in names(value)) copy_binding(name, value, twin, job)
    value <- twin
  } else if (typeof(value) == "list") {
    elements <- unclass(value)
    nested <- vapply(elements, is.recursive, NA) | vapply(elements, is.object, NA)
    if (any(nested)) {
      elements[nested] <- lapply(elements[nested], copy_value, job)
      value <- `oldClass<-`(elements, oldClass(value))
    }
  }
  value
}

# No function names the S3 methods that it reaches. So those of the classes and generics that were
# copied go along too, until they bring no more.
copy_methods <- function(job) {
  done <- NULL
  while (!identical(done, wanted <- list(job$classes, job$generics, utils::numhash(job$twins)))) {
    done <- wanted
    scopes <- list()
    utils::maphash(job$twins, function(scope, twin) scopes <<- c(scopes, list(scope)))
    for (scope in scopes) {
      names <- ls(scope, sorted = FALSE)
      methods <- c(
        lapply(job$classes, function(class) names[endsWith(names, paste0(".", class))]),
        lapply(job$generics, function(generic) names[startsWith(names, paste0(generic, "."))])
      )
      for (name in unlist(methods)) copy_binding(name, scope, twin_of(scope, job), job, TRUE)
    }
  }
}

# The copy of an environment, made once and empty. Names that escape us still reach the real
# global environment.
twin_of <- function(scope, job) {
  if (is_package_scope(scope)) {
    return(scope)
  }
  twin <- utils::gethash(job$twins, scope)
  if (is.null(twin)) {
    twin <- new.env(parent = if (is_global(scope)) scope else twin_of(parent.env(scope), job))
    class(twin) <- oldClass(scope)
    utils::sethash(job$twins, scope, twin)
  }
  twin
}

copy_binding <- function(name, scope, twin, job, only_function = FALSE) {
  if (exists(name, envir = twin, inherits = FALSE)) {
    return()
  }
  # A missing argument of an enclosing function has no value to keep.
  value <- tryCatch(list(get(name, envir = scope)), error = function(error) NULL)
  if (length(value) && (!only_function || is.function(value[[1L]]))) {
    if (typeof(value[[1L]]) == "closure" && "UseMethod" %in% all.names(body(value[[1L]]))) {
      job$generics <- union(job$generics, name)
    }
    # Binding the name first ends the recursion of a helper that calls itself.
    assign(name, NULL, envir = twin)
    assign(name, copy_value(value[[1L]], job), envir = twin)
  }
}

copy_variables <- function(fn, job) {
  used <- names_used(fn)
  job$names <- c(job$names, used$all)
  if ("<<-" %in% used$all) job$has_effects <- TRUE
  copy_from <- function(scope, twin) {
    for (name in used$all[vapply(used$all, exists, NA, envir = scope, inherits = FALSE)]) {
      copy_binding(name, scope, twin, job, only_function = !name %in% used$free)
    }
  }
  scope <- environment(fn)
  while (!is_package_scope(scope)) {
    copy_from(scope, twin_of(scope, job))
    if (is_global(scope)) {
      for (attached in attached_data()) copy_from(attached, twin_of(scope, job))
      break
    }
    scope <- parent.env(scope)
  }
}

is_local_scope <- function(x) typeof(x) == "environment" && !is_package_scope(x) && !is_global(x)

is_global <- function(scope) identical(scope, globalenv())

is_package_scope <- function(scope) {
  isNamespace(scope) || identical(scope, baseenv()) || identical(scope, emptyenv()) ||
    any(startsWith(environmentName(scope), c("package:", "imports:")))
}

# What `attach()` has put on the search path.
attached_data <- function() {
  names <- search()
  is_data <- !startsWith(names, "package:") & !startsWith(names, "tools:") &
    !names %in% c(".GlobalEnv", "Autoloads")
  lapply(which(is_data), as.environment)
}

# `all` the names in a function, and the `free` ones that it may read as variables from outside:
# not its arguments, nor what a top-level statement assigns before any use.
names_used <- function(fn) {
  statements <- if (is_call_to(body(fn), "{")) as.list(body(fn)) else list(body(fn))
  statements <- c(as.list(formals(fn)), statements)
  local <- names(formals(fn))
  all <- free <- character()
  for (statement in statements[vapply(statements, reads_names, NA)]) {
    assigns <- is_call_to(statement, c("<-", "=", "for")) && is.name(statement[[2L]])
    found <- all.names(if (assigns) statement[-2L] else statement)
    # `all.names()` skips the defaults of an inner function's arguments.
    if ("function" %in% found) found <- c(found, inner_defaults(statement))
    all <- c(all, found)
    free <- c(free, found[!found %in% local])
    if (assigns) local <- c(local, as.character(statement[[2L]]))
  }
  list(all = unique(all[nzchar(all)]), free = free)
}

# False for constants, and for the empty name of an argument with no default.
reads_names <- function(expr) is.call(expr) || is.name(expr) && nzchar(expr)

is_call_to <- function(expr, names) {
  is.call(expr) && is.name(expr[[1L]]) && as.character(expr[[1L]]) %in% names
}

inner_defaults <- function(expr) {
  if (!is.call(expr) && !is.pairlist(expr)) {
    return(NULL)
  }
  parts <- as.list(expr)
  unlist(c(if (is.pairlist(expr)) lapply(parts, all.names), lapply(parts, inner_defaults)))
}
