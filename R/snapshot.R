# Snapshots of users' functions, so that a fit goes on describing the model that it was run on when
# globals change, and in another R process.

# A copy of `x`, usually a list, in which each function has its own copy of the variables and
# helpers that it names. What packages provide is left where it is. R shares the values themselves
# until one side changes them, so this costs no memory.
snapshot <- function(x) {
  copies <- utils::hashtab("address")

  copy_value <- function(value) {
    if (typeof(value) == "closure" && !is_package_scope(environment(value))) {
      copy_variables(value)
      environment(value) <- copy_scope(environment(value))
    } else if (is.environment(value) && !is_package_scope(value) && !is_global(value)) {
      for (name in names(value)) copy_binding(name, value)
      value <- copy_scope(value)
    } else if (typeof(value) == "list") {
      kept <- attributes(value)
      attributes(value) <- NULL
      nested <- vapply(value, is.recursive, NA)
      value[nested] <- lapply(value[nested], copy_value)
      attributes(value) <- kept
    }
    value
  }

  # An empty twin of `scope`, made once. Names that escape us still reach the real global scope.
  copy_scope <- function(scope) {
    if (is_package_scope(scope)) {
      return(scope)
    }
    copy <- utils::gethash(copies, scope)
    if (is.null(copy)) {
      copy <- new.env(parent = if (is_global(scope)) scope else copy_scope(parent.env(scope)))
      class(copy) <- oldClass(scope)
      utils::sethash(copies, scope, copy)
    }
    copy
  }

  copy_binding <- function(name, scope, functions_only = FALSE, copy = copy_scope(scope)) {
    if (exists(name, envir = copy, inherits = FALSE)) {
      return()
    }
    # A missing argument of an enclosing function has no value to keep.
    value <- tryCatch(list(get(name, envir = scope)), error = function(error) NULL)
    if (length(value) && (!functions_only || is.function(value[[1L]]))) {
      # Binding the name first ends the recursion of a helper that calls itself.
      assign(name, NULL, envir = copy)
      assign(name, copy_value(value[[1L]]), envir = copy)
    }
  }

  copy_variables <- function(fn) {
    used <- names_used(fn)
    copy_from <- function(scope, copy) {
      for (name in used$all) {
        if (exists(name, envir = scope, inherits = FALSE)) {
          copy_binding(name, scope, functions_only = !name %in% used$free, copy)
        }
      }
    }
    scope <- environment(fn)
    while (!is_package_scope(scope)) {
      copy_from(scope, copy_scope(scope))
      if (is_global(scope)) {
        for (attached in attached_data()) copy_from(attached, copy_scope(scope))
        break
      }
      scope <- parent.env(scope)
    }
  }

  copy_value(x)
}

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
  body <- body(fn)
  statements <- if (is.call(body) && identical(body[[1L]], quote(`{`))) as.list(body) else list(body)
  local <- names(formals(fn))
  all <- free <- character()
  for (statement in c(as.list(formals(fn)), statements)) {
    if (missing(statement)) next
    assigns <- is.call(statement) && is.name(statement[[1L]]) &&
      as.character(statement[[1L]]) %in% c("<-", "=", "for") && is.name(statement[[2L]])
    found <- all.names(if (assigns) statement[-2L] else statement)
    # `all.names()` skips the defaults of an inner function's arguments.
    if ("function" %in% found) found <- c(found, inner_defaults(statement))
    all <- c(all, found)
    free <- c(free, found[!found %in% local])
    if (assigns) local <- c(local, as.character(statement[[2L]]))
  }
  list(all = unique(all[nzchar(all)]), free = free)
}

inner_defaults <- function(expr) {
  if (!is.call(expr) && !is.pairlist(expr)) {
    return(NULL)
  }
  parts <- as.list(expr)
  unlist(c(if (is.pairlist(expr)) lapply(parts, all.names), lapply(parts, inner_defaults)))
}
