# What the Markov chain samplers share: their plan, their proposals, and the run itself.

# Checks how many chains to run, for how long and from where. Rust's `chains.rs` reads the result,
# once `seed` and `threads` are added. `model` has `parameters` and their `support`. `chains` is
# `NULL` if the user left it out. So is `warmup`, which then ends once the tuning has settled.
# A `resume` added to the plan is a fit's `state`, from which the chains go on with no warm-up.
plan_chains <- function(model, chains, draws, warmup, thin, chain_inits) {
  parameters <- model$parameters
  if (!is.null(chains)) chains <- check_count(chains, "chains", max = 10000)
  draws <- check_count(draws, "draws")
  if (is.matrix(chain_inits) || is.data.frame(chain_inits)) {
    rows <- as.matrix(chain_inits)
    chain_inits <- lapply(seq_len(nrow(rows)), function(row) {
      structure(rows[row, ], names = colnames(rows))
    })
  }
  if (is.numeric(chain_inits) && parameters$size == 1L) chain_inits <- as.list(chain_inits)
  chains <- chains %||% if (length(chain_inits)) length(chain_inits) else 4
  attributes <- draws_attributes(draws, chains, parameters$variables)

  starts <- if (is.null(chain_inits)) {
    rep(parameters$start, chains)
  } else if (is.list(chain_inits) && length(chain_inits) == chains) {
    unlist(lapply(seq_len(chains), function(chain) {
      name <- paste0("chain_inits[[", chain, "]]")
      check_start(chain_inits[[chain]], parameters, model$support, name)
    }))
  } else {
    wanted <- paste0("a list of ", count_of(chains, "start"), ", one for each chain")
    abort_argument("chain_inits", wanted, chain_inits)
  }
  list(
    chains = chains, draws = draws, warmup = check_count(warmup %||% 1000, "warmup", min = 0),
    stops_early = is.null(warmup),
    thin = check_count(thin, "thin"), starts = starts, disperse = is.null(chain_inits),
    attributes = attributes
  )
}

# The kernel that the arguments of `mh()` ask for.
proposal_kernel <- function(proposal_sd, proposal_cov, proposal, dimension) {
  given <- !c(
    proposal_sd = is.null(proposal_sd), proposal_cov = is.null(proposal_cov),
    proposal = is.null(proposal)
  )
  if (sum(given) > 1L) {
    abort("argument", code(names(which(given))), " each describe the proposal.\nGive only one.")
  }
  if (!is.null(proposal)) {
    if (!is.list(proposal) || !identical(sort(names(proposal)), c("draw", "log_density"))) {
      wanted <- "`list(draw = function(from), log_density = function(to, from))`"
      abort_argument("proposal", wanted, proposal)
    }
    check_function(proposal$draw, "proposal$draw")
    check_log_density(proposal$log_density, "proposal$log_density")
    return(list(kind = "user", proposal = proposal))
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
  draw <- parameter_valued_routine(proposal$draw, args, "proposal$draw", parameters)

  drawn <- restart_parameters(parameters, check_output(draw))
  inputs <- list(to = whole_input(drawn), from = whole_input(parameters, slot = 1L))
  args <- bind(proposal$log_density, inputs, "proposal$log_density")
  density <- new_routine(proposal$log_density, args, "proposal$log_density")
  check_log_density_output(density)
  list(proposal_draw = draw, proposal_density = density)
}

uses_gradient <- function(kernel) kernel$kind %in% c("nuts", "hamiltonian")

# `conduct` takes the prepared job, and gives the checked fit. See R/jobs.R.
run_chains <- function(target, method, kernel, plan, seed, cores, conduct = run_and_check) {
  force(kernel)
  force(plan)
  cores <- check_cores(cores)
  if (target$support$dimension == 0) {
    abort("argument", "The constraints leave nothing to sample.\nMove fixed values to `data`.")
  }
  # `sbc()` runs one plan on many data sets.
  if (isTRUE(target[["only_plans"]])) {
    return(list(target = target, kernel = kernel, plan = plan, cores = cores))
  }
  plan$seed <- resolve_seed(seed)
  job <- list(method = method, kernel = kernel, plan = plan)
  with_seed(plan$seed, conduct_job(job, target, cores, conduct))
}

prepare_density <- function(job, target) {
  proposal <- job$kernel[["proposal"]]
  density <- target_routine(target, others = proposal)
  if (job$plan$disperse) check_start_density(density)
  routines <- proposal_routines(proposal, target$parameters, target$data)
  job$routines <- prepare_target(target, density, routines, gradient = uses_gradient(job$kernel))
  job
}

# Fails before anything is compiled. Rust checks every other start.
check_start_density <- function(density) {
  value <- as.double(density$example_output)
  if (!is.finite(value)) {
    abort(
      "start", code(density$label), " is ", value, " at the start, `init`.\n",
      if (is.na(value)) "Check the data for missing values. ",
      "Choose an `init` where it is finite, and give `lower` or `upper` for parameters that have ",
      "bounds."
    )
  }
}

# `run` comes from Rust's `run_piece()`.
new_chain_fit <- function(run, method, routines, kernel, plan, target) {
  new_fit(
    run$draws, method, routines_engine(routines),
    acceptance = run$acceptance, undefined = run$undefined, evaluations = sum(run$evaluations),
    divergences = run$trajectories$divergences, max_depth_hits = run$trajectories$cut_short,
    trajectories = if (!is.null(run$trajectories)) list2DF(run$trajectories$columns),
    tuning = report_tuning(run$state$tuning, kernel), warmup = run$warmup,
    rescues = run$rescues, thin = plan$thin, seed = plan$seed,
    state = c(run$state, list(kernel = kernel)), target = target
  )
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
