#' Simulation-based calibration
#'
#' Checks a model and a sampler on fake data. Each replication draws parameters from the prior,
#' simulates data from them, fits the model, and ranks the true values among the posterior draws. If
#' the prior, the likelihood, the simulator and the sampler all agree, the ranks are uniform.
#'
#' Ranks need draws that are nearly independent. So they are taken evenly from the whole run, and a
#' run that is worth fewer than `max_rank` independent draws is made again with four times the
#' thinning, until it is 64 or more times as long as the sampler would make it. Ties are broken at
#' random. The test is Neyman's smooth test with four terms, which is most sensitive to a posterior
#' that is shifted, too wide or too narrow.
#'
#' Uniform ranks do not prove a model right: a fit that ignores the data passes too. Each fit starts
#' at the true values, so a sampler that stays in the nearest mode can also pass. To test for that,
#' give an `init`.
#'
#' @section Speed:
#' With [nuts()], [hmc()], [mala()] or a random walk of [mh()] as `sampler`, everything is compiled
#' once, and replications run on all `cores`. Unless you give `draws`, the first run of each keeps
#' about four for each rank, and at least 100 a chain. Beyond 1,000 replications it keeps more.
#'
#' Any other `sampler` is called from R for each replication, which takes some milliseconds more.
#' So are those four if the fake data are not plain numbers of a fixed shape, or if the model
#' compiles only with constant data. Either way, a [future::plan()] shares out the replications.
#'
#' @param model A [bayes_model()] with a `draw_prior`, whose functions take the data as arguments.
#' @param simulate A function of the parameters that returns a named list of fake data. Those
#'   replace the entries of the model's `data`; it gets the ones that it has arguments for.
#' @param ... Further arguments for `sampler`.
#' @param sampler A function that takes the model and returns a fit.
#' @param replications The number of fake data sets.
#' @param max_rank The number of posterior draws to rank among.
#' @inheritParams hmc
#' @return An `ergodic_sbc`: a list of
#' * `ranks`: a matrix of ranks from 0 to `max_rank`, with a row for each replication and a column
#'   for each variable.
#' * `p_value`: for each variable, that of the test of uniformity.
#' * `warned`: for each replication, whether its run had a problem that samplers warn of (see
#'   [diagnostics]). The warnings are not shown.
#' * `max_rank` and `seed`.
#' @references Talts, Betancourt, Simpson, Vehtari and Gelman (2018). Validating Bayesian inference
#'   algorithms with simulation-based calibration. arXiv:1804.06788.
#' @examples
#' model <- bayes_model(
#'   function(mu, y) dnorm(y, mu, log = TRUE), function(mu) dnorm(mu, log = TRUE),
#'   draw_prior = function() list(mu = rnorm(1)), data = list(y = numeric(8))
#' )
#' sbc(model, function(mu) list(y = rnorm(8, mu)), replications = 50, seed = 1)
#'
#' # The data are noisier than the model says, so the true value is too often in a tail.
#' wrong <- sbc(model, function(mu) list(y = rnorm(8, mu, 3)), replications = 50, seed = 1)
#' wrong
#' hist(wrong$ranks)
#' @export
sbc <- function(model, simulate, ..., sampler = nuts, replications = 200, max_rank = 99,
                seed = NULL) {
  if (missing(model) || !inherits(model, "ergodic_target") || is.null(model$draw_prior)) {
    abort("argument", "`model` has no `draw_prior`.\nGive a `bayes_model()` that has one.")
  }
  check_function(simulate, "simulate")
  check_function(sampler, "sampler")
  replications <- check_count(replications, "replications", min = 10, max = 1e6)
  max_rank <- check_count(max_rank, "max_rank", min = 4)
  check_result_size(3 * replications * model$parameters$size, "Use fewer `replications`.")
  study <- list(model = model, simulate = simulate, sampler = sampler, settings = list(...))
  study$ranker <- list(
    max_rank = max_rank, least_ess = max_rank, must_move = as.double(continuous_variables(model)),
    most_thin = 64 * check_count(study$settings[["thin"]] %||% 1, "thin")
  )
  seed <- resolve_seed(seed)

  has_told <- FALSE
  runs <- withCallingHandlers(
    with_seed(seed, {
      seeds <- sample.int(.Machine$integer.max, replications)
      rank_compiled(seeds, study) %||%
        do.call(rbind, map_on_plan("Calibrating", seeds, rank_replications, study))
    }),
    ergodic_fallback = function(message) {
      if (has_told) invokeRestart("muffleMessage")
      has_told <<- TRUE
    },
    ergodic_error_start = function(error) {
      if (!any(c("init", "chain_inits") %in% names(study$settings))) abort_impossible_truth(error)
    }
  )
  size <- model$parameters$size
  is_short <- runs[, size + 1L] == 1
  if (any(is_short)) {
    warn(
      "ess", "In ", sum(is_short), " of ", count_of(replications, "replication"), " the draws ",
      "were worth fewer than `max_rank` independent ones, which pushes ranks to the ends.\n",
      "Give the sampler more `draws`, or lower `max_rank`."
    )
  }
  ranks <- matrix(as.integer(runs[, seq_len(size)]), replications)
  colnames(ranks) <- model$parameters$variables
  result <- list(
    ranks = ranks, p_value = apply(ranks, 2L, uniformity_p_value, max_rank),
    warned = runs[, size + 2L] == 1, max_rank = max_rank, seed = seed
  )
  structure(result, class = "ergodic_sbc")
}

# A sampler's advice on starts does not apply to one that was drawn from the prior.
abort_impossible_truth <- function(error) {
  abort(
    "start", "A replication cannot start at its true values. ",
    sub("\n.*", "", conditionMessage(error)), "\nMake `draw_prior` keep to the prior, and ",
    "`simulate` give only data that the likelihood allows."
  )
}

# For each seed, a row: the ranks, whether the draws were short, and whether the sampler warned.
# Each replication has its own seed, so it does not matter where it runs.
rank_replications <- function(seeds, study) {
  lapply(seeds, function(seed) {
    with_seed(seed, rank_truth(fake_model(study$model, study$simulate)$model, study))
  })
}

# The `model` with fake data, and the `simulator` whose example they are. The model starts at the
# true parameters, where its density must be positive.
fake_model <- function(model, simulate) {
  drawn <- bare_draw_routine(model$draw_prior, model$data)
  truth <- check_start(drawn$example_output, model$parameters, model$support, "draw_prior()")
  model <- update_target(model, list(init = truth))
  args <- bind_parameters(simulate, model$parameters, model$data, "simulate")
  simulator <- new_routine(simulate, args, "simulate")
  fake <- simulator$example_output
  if (!is.list(fake) || !has_unique_names(fake)) {
    abort(
      "output", "`simulate` returned ", describe(fake), ".\n",
      "Make it return the data as a named list, as in `list(y = rnorm(10, mu))`."
    )
  }
  check_data_used(fake, model[c("log_lik", "log_prior")], "simulate()")
  for_simulator <- setdiff(
    names(data_for(simulate, model$data)),
    unlist(lapply(target_functions(model), function(fn) names(formals_of(fn))))
  )
  model$data[for_simulator] <- NULL
  model$data[names(fake)] <- as.list(fake)
  list(model = model, simulator = simulator)
}

rank_truth <- function(model, study) {
  settings <- study$settings
  ranker <- study$ranker
  thin <- NULL
  repeat {
    warned <- FALSE
    fit <- withCallingHandlers(
      do.call(function(...) study$sampler(model, ...), settings, quote = TRUE),
      ergodic_warning = function(warning) {
        warned <<- TRUE
        invokeRestart("muffleWarning")
      }
    )
    check_ranked_fit(fit, model, ranker$max_rank)
    # The first fit shows the sampler's own default.
    if (is.null(thin)) {
      thin <- fit[["thin"]] %||% 1
      ranker$most_thin <- max(ranker$most_thin, 64 * thin)
    }
    run <- list(
      truth = model$parameters$start, chains = if (is_markov(fit)) ncol(fit$draws),
      ess = fit[["ess"]] %||% Inf, thin = thin, seed = resolve_seed(NULL)
    )
    found <- unwrap(rust_rank(fit_draws(fit), ranker, run))
    if (is.null(found$thin) || !"thin" %in% names(formals_of(study$sampler))) {
      return(c(found$ranks, found$is_short, warned))
    }
    settings$thin <- thin <- found$thin
  }
}

check_ranked_fit <- function(fit, model, max_rank) {
  variables <- model$parameters$variables
  if (!inherits(fit, "ergodic_fit") || !identical(dimnames(fit$draws)[[3L]], variables)) {
    abort(
      "output", "`sampler` returned ", describe(fit), ".\n",
      "Make it return a fit of the model's variables, ", code(variables), "."
    )
  }
  check_enough_draws(count_draws(fit$draws), max_rank)
}

check_enough_draws <- function(count, max_rank) {
  if (count < max_rank) {
    abort(
      "argument", "`sampler` gave ", count_of(count, "draw"), ", but `max_rank` is ",
      format_count(max_rank), ".\nAsk it for more `draws`."
    )
  }
}

# Under uniformity, the means of orthonormal polynomials of the ranks are independent normals.
uniformity_p_value <- function(ranks, max_rank) {
  terms <- 4L
  polynomials <- stats::poly(0:max_rank, terms) * sqrt(max_rank + 1)
  statistic <- length(ranks) * sum(colMeans(polynomials[ranks + 1L, , drop = FALSE])^2)
  stats::pchisq(statistic, terms, lower.tail = FALSE)
}

#' @export
print.ergodic_sbc <- function(x, ...) {
  rows <- 10L
  share <- (x$ranks + 0.5) / (x$max_rank + 1)
  table <- data.frame(
    variable = colnames(x$ranks), p_value = format.pval(x$p_value, 2L),
    mean_rank = sprintf("%.0f%%", 100 * colMeans(share)),
    in_central_half = sprintf("%.0f%%", 100 * colMeans(abs(share - 0.5) < 0.25))
  )
  cat("Simulation-based calibration, ", count_of(nrow(share), "replication"), "\n\n", sep = "")
  print(utils::head(table[order(x$p_value), ], rows), row.names = FALSE)
  if (nrow(table) > rows) cat("and ", count_of(nrow(table) - rows, "more variable"), "\n", sep = "")
  failed <- names(which(stats::p.adjust(x$p_value, "holm") < 0.01))
  verdict <- if (length(failed)) {
    paste0(
      "The ranks of ", code(failed), " are not uniform: `draw_prior`, `simulate`, the model and ",
      "the sampler do not all agree."
    )
  } else {
    "The ranks are consistent with uniformity. Both shares should be near 50%."
  }
  warned <- if (any(x$warned)) paste0("The sampler warned in ", count_of(sum(x$warned), "run"), ".")
  writeLines(c("", strwrap(c(verdict, warned))))
  invisible(x)
}
