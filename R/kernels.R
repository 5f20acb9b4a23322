# Kernels, as the lists that Rust's `read.rs` reads: from samplers' arguments, and back again.

nuts_kernel <- function(target_accept = 0.8, max_depth = 10) {
  if (!is_number(target_accept) || target_accept <= 0 || target_accept >= 1) {
    abort_argument("target_accept", "a number between 0 and 1", target_accept)
  }
  list(
    kind = "nuts", target_accept = as.double(target_accept),
    max_depth = check_count(max_depth, "max_depth", max = 30)
  )
}

hamiltonian_kernel <- function(step_size, n_steps, mass, target) {
  if (!is.null(step_size)) step_size <- check_positive(step_size, "step_size")
  dimension <- target$support$dimension
  kernel <- list(kind = "hamiltonian", step_size = step_size, n_steps = n_steps)
  if (is.list(mass) && is.matrix(mass[["left"]])) {
    return(c(kernel, check_low_rank(mass, dimension)))
  }
  mass <- match_variables(mass, "mass", target)
  # Kernels take a factor of the mass's inverse.
  factor <- if (length(dim(mass)) == 2L && nrow(mass) > 1L) {
    t(chol(chol2inv(check_covariance(mass, "mass", dimension))))
  } else if (!is.null(mass)) {
    1 / sqrt(check_scales(mass, "mass", dimension))
  }
  c(kernel, list(factor = factor))
}

check_low_rank <- function(mass, dimension) {
  scales <- check_scales(mass[["scales"]], "mass$scales", dimension)
  sides <- mass[c("left", "right")]
  fits <- function(x) {
    is.double(x) && identical(dim(x), c(length(scales), ncol(mass$left))) && all(is.finite(x))
  }
  is_valid <- all(vapply(sides, fits, NA)) && ncol(mass$left) > 0 &&
    rcond(diag(ncol(mass$left)) + crossprod(mass$right, mass$left / scales)) > 1e-14
  if (!is_valid) abort_argument("mass", "a low-rank mass as in a fit's `tuning`", mass)
  c(list(factor = scales), sides)
}

# The kernel that the arguments of `mh()` ask for.
proposal_kernel <- function(proposal_sd, proposal_cov, proposal, model) {
  dimension <- model$support$dimension
  proposal_sd <- match_variables(proposal_sd, "proposal_sd", model)
  proposal_cov <- match_variables(proposal_cov, "proposal_cov", model)
  given <- !c(
    proposal_sd = is.null(proposal_sd), proposal_cov = is.null(proposal_cov),
    proposal = is.null(proposal)
  )
  if (sum(given) > 1L) {
    abort("argument", code(names(which(given))), " each describe the proposal.\nGive only one.")
  }
  if (!is.null(proposal)) {
    wanted <- "`list(draw = function(from), log_density = function(to, from))`"
    return(list(kind = "user", proposal = check_proposal(proposal, "log_density", wanted)))
  }
  factor <- if (!is.null(proposal_sd)) {
    check_scales(proposal_sd, "proposal_sd", dimension)
  } else if (!is.null(proposal_cov)) {
    t(check_covariance(proposal_cov, "proposal_cov", dimension))
  }
  list(kind = "random_walk", factor = factor)
}

check_scales <- function(x, name, dimension) {
  if (!is.numeric(x) || !length(x) %in% c(1L, dimension) || !all(is.finite(x) & x > 0)) {
    wanted <- if (dimension > 1) paste("1 or", dimension, "positive numbers")
    abort_argument(name, wanted %||% "a positive number", x)
  }
  rep_len(as.double(x), dimension)
}

# Puts tuning values that are named by variable in the variables' order, so that names are never
# silently ignored.
match_variables <- function(x, name, model) {
  variables <- model$parameters$variables
  if (is.list(x) && !is.data.frame(x)) x <- unlist(x)
  labels <- if (is.matrix(x)) colnames(x) else if (length(variables) > 1L) names(x)
  if (!any(labels %in% variables)) {
    return(x)
  }
  if (length(labels) != length(variables) || !setequal(labels, variables)) {
    abort("argument", code(name), " names only some variables.\nName all: ", code(variables), ".")
  }
  order <- match(variables, labels)
  if (length(dim(x)) != 2L) x[order] else if (nrow(x) == 1L) x[, order] else x[order, order]
}

# The routines of a user's `proposal`, for Rust's `UserProposal`; none for `NULL`. Its functions
# take the parameters whole, shaped like `init`.
proposal_routines <- function(proposal, parameters, data) {
  if (is.null(proposal)) {
    return(list())
  }
  bind <- function(fn, inputs, label) {
    free <- free_arguments(fn, data)
    if (!all(names(inputs) %in% free)) {
      # An independence proposal has no use for `from`.
      if (!"..." %in% free) inputs <- inputs[seq_len(min(length(inputs), length(free)))]
      names(inputs) <- sub("^[.]{3}$", "", c(free, "")[seq_along(inputs)])
    }
    args <- c(inputs, data_for(fn, data))
    check_arguments_filled(fn, names(args), label)
    args
  }
  args <- bind(proposal$draw, list(from = whole_input(parameters)), "proposal$draw")
  draw <- in_parameter_order(new_routine(proposal$draw, args, "proposal$draw"), parameters)

  drawn <- restart_parameters(parameters, check_output(draw))
  inputs <- list(to = whole_input(drawn), from = whole_input(parameters, slot = 1L))
  args <- bind(proposal$log_density, inputs, "proposal$log_density")
  density <- new_routine(proposal$log_density, args, "proposal$log_density")
  check_log_density_output(density)
  list(proposal_draw = draw, proposal_density = density)
}

uses_gradient <- function(kernel) kernel$kind %in% c("nuts", "hamiltonian")

tunes_itself <- function(kernel) {
  switch(kernel$kind,
    nuts = TRUE,
    hamiltonian = is.null(kernel$step_size),
    random_walk = is.null(kernel$factor),
    FALSE
  )
}

# About how many steps of a job's kernel go as far as one trajectory.
count_moves <- function(job) {
  dimension <- job$target$support$dimension
  if (job$kernel$kind == "random_walk") {
    2 + 2 * dimension
  } else if (identical(job$kernel$n_steps, 1)) {
    ceiling(2 * dimension^(1 / 3))
  } else {
    1
  }
}

# The tuning values, as the arguments that would give them again.
report_tuning <- function(tuning, kernel) {
  if (is.null(tuning)) {
    return(NULL)
  }
  factor <- tuning$factor
  if (uses_gradient(kernel)) {
    mass <- if (is.matrix(factor)) {
      chol2inv(t(factor))
    } else if (is.null(tuning$left)) {
      1 / factor^2
    } else {
      list(scales = factor, left = tuning$left, right = tuning$right)
    }
    c(list(step_size = tuning$step_size, mass = mass), n_steps = kernel$given_steps)
  } else if (is.matrix(factor)) {
    list(proposal_cov = tcrossprod(tuning$step_size * factor))
  } else {
    list(proposal_sd = tuning$step_size * factor)
  }
}
