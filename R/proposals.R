# What rejection and importance sampling share: a target, and independent proposals for it.

# Checks the arguments, and gives a snapshot of the `target`, the prepared `routines` and a `plan`
# for Rust's `direct.rs`. `log_scale` turns the log of the target's integral into its evidence.
# Call it inside `with_seed()`.
prepare_proposals <- function(log_density, draw, log_proposal, data, engine, seed, cores, n) {
  is_target <- !missing(log_density) && inherits(log_density, "ergodic_target")
  if (is_target) {
    given <- Filter(length, list(data = data, engine = engine))
    target <- update_target(log_density, given)
    data <- target$data
  } else {
    data <- check_data(data)
    check_log_density(log_density, "log_density", data)
  }
  check_function(draw, "draw")
  check_log_density(log_proposal, "log_proposal", data)
  args <- data_for(draw, data)
  unfilled <- required_arguments(draw, free_arguments(draw, data))
  if (length(unfilled)) {
    abort(
      "argument", "`draw` has no value for ", code(unfilled), ".\nMake it return one ",
      "proposal, as in `function() runif(1)`, and give any arguments in `data`."
    )
  }

  proposer <- new_routine(draw, args, "draw")
  if (is_target) {
    proposer <- in_parameter_order(proposer, target$parameters)
  } else {
    first <- check_init(proposer$example_output, "draw()")
    target <- target(log_density, first, data, engine = engine %||% "auto")
  }
  kept <- snapshot(target)
  drawn <- restart_parameters(target$parameters, check_output(proposer))
  args <- bind_parameters(log_proposal, drawn, data, "log_proposal")
  proposal <- new_routine(log_proposal, args, "log_proposal")
  check_log_density_output(proposal)
  density <- target_routine(target, others = list(draw, log_proposal))
  routines <- list(log_density = density, draw = proposer, log_proposal = proposal)
  support <- target$support
  is_constrained <- any(support$kinds != "bounds", is.finite(c(support$lower, support$upper)))
  # A loop cannot skip the points outside the support.
  routines <- prepare_rows(routines, target$engine, if (is_constrained) 0 else n, drawn$start)
  plan <- list(
    constraints = support$constraints, is_constrained = is_constrained, seed = seed,
    threads = count_threads(routines, cores, n)
  )
  # A continuous proposal is never whole, and the prior of a discrete one cannot be integrated.
  log_scale <- if (any(drawn$start == round(drawn$start))) 0 else -log_prior_mass(target)
  list(target = kept, routines = routines, plan = plan, log_scale = log_scale)
}

# `n` proposals as a fit's `weighted`, and the number whose density was `undefined`.
weigh_proposals <- function(job, n, seed = job$plan$seed) {
  plan <- job$plan
  plan[c("n", "seed")] <- list(n, seed)
  plan$attributes <- weighted_attributes(n, 1, job$target$parameters$variables)
  unwrap(rust_importance_sample(job$routines, plan))
}

check_draw_count <- function(n) {
  check_given(n, "n", "the number of draws")
  check_count(n, "n")
}

abort_no_weight <- function(n) {
  abort(
    "weights", "The target's density is zero or undefined at all ", count_of(n, "proposal"), ".\n",
    "Use a proposal that reaches the target's support, and check the data for missing values."
  )
}
