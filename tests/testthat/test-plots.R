normal_pair <- function(a, b) dnorm(a, log = TRUE) + dnorm(b, 5, 2, log = TRUE)
pair_fit <- nuts(normal_pair, list(a = 0, b = 5), seed = 1)

# A fit with these draws, as an array of iteration by chain by variable.
fit_of <- function(values, chains = 1, variables = "x") {
  attributes(values) <- draws_attributes(
    length(values) / chains / length(variables), chains, variables
  )
  new_fit(values, "Given draws", "R")
}

# Lays the plot out, which is when ggplot2 finds fault, and gives its data.
drawn <- function(plot) {
  withr::local_pdf(NULL)
  expect_silent(ggplot2::ggplotGrob(plot))
  plot$data
}

bar_masses <- function(bars) bars$density * (bars$to - bars$from)

test_that("loading the package leaves ggplot2 alone, and autoplot() works once it loads", {
  skip_if_not_installed("callr")
  found <- callr::r(function() {
    library(ergodic)
    fit <- monte_carlo(10, function() rnorm(1))
    c(isNamespaceLoaded("ggplot2"), inherits(ggplot2::autoplot(fit), "ggplot"))
  })
  expect_identical(found, c(FALSE, TRUE))
})

test_that("traces hold each chain's draws, and a long one keeps its spikes", {
  lines <- drawn(plot(pair_fit))
  expect_identical(lines$value, c(as.matrix(pair_fit)))
  expect_identical(as.integer(lines$chain), rep(1:4, each = 1000, times = 2))

  long <- replace(sin(seq_len(1e6)), c(123457, 876543), c(9, -9))
  lines <- drawn(plot(fit_of(long), "trace"))
  expect_lte(nrow(lines), 1002)
  expect_identical(lines$value, long[lines$draw])
  expect_true(all(c(123457, 876543) %in% lines$draw))
})

test_that("histograms agree with hist(), and follow weights", {
  bars <- drawn(plot(pair_fit, "hist", "b", bins = 15))
  breaks <- c(bars$from, bars$to[15])
  expect_equal(bars$density, hist(as.matrix(pair_fit)[, "b"], breaks, plot = FALSE)$density)

  weighted <- new_weighted_fit(c(1, 2, 3, NaN), log(c(1, 2, 7, 0)), "x", "Weights", "R", 1L)
  expect_equal(bar_masses(drawn(plot(weighted))), c(0.1, 0.2, 0.7))
})

test_that("histograms cope with whole numbers, constants, outliers and NaN", {
  expect_equal(drawn(plot(fit_of(rep(1:60, 5) + 0)))$density, rep(1 / 60, 30))
  expect_equal(bar_masses(drawn(plot(fit_of(rep(2.5, 9))))), 1)
  expect_identical(drawn(plot(fit_of(rep(NaN, 9))))$omitted, 1)

  heavy <- plot(fit_of(qcauchy(ppoints(1e4))))
  bars <- drawn(heavy)
  expect_equal(bar_masses(bars), pcauchy(bars$to) - pcauchy(bars$from), tolerance = 0.01)
  expect_lt(max(bars$to), 70)
  expect_match(heavy$labels$caption, "0.99% of the draws")
})

test_that("many variables get intervals, or the first few panels", {
  values <- outer(ppoints(101), 1:500)
  many <- fit_of(values, variables = c("mu", paste0("z[", 1:499, "]")))
  ranges <- drawn(plot(many))
  expect_equal(ranges$median, 1:500 / 2)
  expect_equal(ranges$q95, apply(values, 2, quantile, 0.95, names = FALSE))
  expect_match(plot(many, "trace")$labels$caption, "12 of 500")
  expect_identical(nlevels(plot(many, variables = "z")$data$variable), 499L)
  expect_identical(levels(plot(many, variables = c(3, 1))$data$variable), c("z[2]", "mu"))
})

test_that("autocorrelations are by chain, and 1 for a chain that is stuck", {
  lines <- drawn(plot(fit_of(c(rep(c(1, -1), 50), rep(3, 100)), chains = 2), "acf", lags = 2))
  expect_equal(lines$autocorrelation, c(1, -0.99, 0.98, 1, 1, 1))
})

test_that("contours enclose the stated mass, in either order of the variables", {
  for (variables in list(c("a", "b"), c("b", "a"))) {
    plot <- plot(pair_fit, "contour", variables, limits = list(a = c(-5, 5), b = c(-5, 15)))
    drawn(plot)
    lines <- setNames(ggplot2::layer_data(plot, 3)[c("x", "y", "group")], c(variables, "level"))
    masses <- pchisq(lines$a^2 + (lines$b - 5)^2 / 4, 2)
    expect_equal(sort(c(tapply(masses, lines$level, mean), use.names = FALSE)), c(0.5, 0.9, 0.99),
      tolerance = 0.01
    )
  }
})

test_that("contours stay within bounds, survive errors, and leave R's stream alone", {
  picky <- function(a, b) if (b > 8) stop("too far") else dexp(a, log = TRUE) - b^2
  model <- target(picky, list(a = 1, b = 0), lower = list(a = 0), engine = "R")
  fit <- mh(model, proposal_sd = 1.2, chains = 1, draws = 4000, seed = 1)
  withr::local_seed(1)
  before <- .Random.seed
  plot <- plot(fit, "contour", limits = list(c(-5, 8), c(-3, 10)))
  expect_identical(.Random.seed, before)
  expect_gt(min(ggplot2::layer_data(plot, 3)$x), 0)
})

test_that("pairs and traces show every divergence", {
  funnel <- function(v, x) dnorm(v, 0, 3, log = TRUE) + sum(dnorm(x, 0, exp(v / 2), log = TRUE))
  fit <- suppressWarnings(nuts(funnel, list(v = 0, x = c(0, 0)), target_accept = 0.6, seed = 1))
  diverged <- fit$trajectories$divergent__ > 0
  expect_gt(sum(diverged), 0)
  points <- drawn(plot(fit, "pairs"))
  shown <- points[points$divergent & points$across == "v" & points$down == "x[2]", c("x", "y")]
  expect_equal(as.matrix(shown), as.matrix(fit)[diverged, c(1, 3)], ignore_attr = TRUE)
  expect_setequal(ggplot2::layer_data(plot(fit), 2)$x, as.data.frame(fit)$.iteration[diverged])
})

test_that("several fits are set side by side", {
  fits <- list(low = fit_of(1:9 + 0), high = fit_of(1:18 + 10, variables = c("x", "y")))
  ranges <- drawn(plot_fits(fits, "intervals"))
  expect_equal(ranges$median, c(5, 15))
  expect_identical(levels(ranges$fit), names(fits))
  for (type in c("trace", "hist", "acf", "contour")) {
    expect_setequal(drawn(plot_fits(list(p = pair_fit, q = pair_fit), type))$fit, c("p", "q"))
  }
})

test_that("weights, tolerances and stages are the fit's own", {
  weighted <- new_weighted_fit(1:4 + 0, log(c(1, 1, 1, 5)), "x", "Weights", "R", 1L)
  expect_equal(drawn(plot(weighted, "weights", bins = 2))$draws, c(3, 1))

  coin <- function(p) rbinom(1, 10, p)
  near <- abc_rejection(coin, 7, function() runif(1), 2, seed = 1)
  bands <- drawn(plot(near, "tolerance"))
  expect_equal(bands$tolerance, 0:2)
  expect_equal(bands$mean[1], mean(as.matrix(near)[near$distances == 0]))

  flat <- function(p) dunif(p, log = TRUE)
  staged <- abc_smc(coin, 7, flat, function() runif(1), 0, lower = 0, upper = 1, seed = 1)
  expect_equal(tail(drawn(plot(staged, "stages"))$tolerance, 1), 0)
  expect_equal(drawn(plot(staged, "tolerance"))$mean, summary(staged)$mean)
  tempered <- smc(normal_pair, list(a = 0, b = 5), particles = 1000, seed = 1)
  expect_identical(drawn(plot(tempered, "stages"))$exponent, tempered$stages$exponent)
})

test_that("a filter's bands, stages, sample sizes and paths are its own", {
  run <- particle_filter(
    course_models()$drifting_logit, dynamic_logit$y[1:20], params = list(variance = 0.05),
    particles = 1000, keep = c(0, 1, 5), trajectories = 3, seed = 1,
    derived = function(beta, t) cbind(positive = beta > 0)
  )
  expect_identical(drawn(plot(run))$upper, run$states$q97.5)
  expect_identical(drawn(plot(run, "ess"))$ess, run$states$ess[1:20])
  expect_identical(drawn(plot(run, "paths", "beta"))$value, c(run$trajectories[, , "beta"]))

  bars <- drawn(plot(run, "particles", time = 1))
  expect_identical(levels(bars$stage), c("prior", "predicted for 1", "filtered at 1"))
  positive <- bars$variable == "positive" & bars$stage == "filtered at 1" & bars$from > 0
  expect_equal(bars$density[positive], run$states$mean[21])
  expect_identical(levels(plot(run, "particles")$data$stage), c("predicted for 5", "filtered at 5"))
  expect_error(plot(run, "particles", time = 2), "0, 1, 5", class = "ergodic_error")

  run$settings$probs <- numeric()
  expect_equal(drawn(plot(run))$lower, run$states$mean - 2 * run$states$sd)
})

test_that("coordinate ascent shows its bound, and calibration its ranks", {
  halve <- list(a = function(a) a / 2 + 1)
  run <- cavi(halve, list(a = 0), elbo = function(a) -(a - 2)^2)
  expect_equal(drawn(plot(run))$elbo[1:3], -c(1, 1 / 4, 1 / 16))
  expect_equal(drawn(plot(cavi(halve, list(a = 0))))$value, 2)

  ranks <- list(ranks = cbind(mu = rep(0:6, 10)), p_value = c(mu = 1), max_rank = 6)
  bars <- drawn(plot(structure(ranks, class = "ergodic_sbc"), bins = 3))
  expect_equal(bars$replications, c(20, 30, 20))
  expect_equal(bars$upper, qbinom(0.995, 70, c(2, 3, 2) / 7))
})

test_that("a plot that cannot be made says why", {
  refused <- function(code, why) expect_error(code, why, class = "ergodic_error")
  refused(plot(pair_fit, "violin"), "\"trace\"")
  refused(plot(pair_fit, variables = "c"), "no variable `c`")
  refused(plot(pair_fit, variables = 3), "from 1 to 2")
  refused(plot(pair_fit, bins = 3), "`bins` is not used")
  refused(plot(pair_fit, "hist", bins = NA), "`bins`")
  refused(plot(pair_fit, "pairs", "a"), "2 to 12")
  refused(plot(pair_fit, "contour", limits = 1:2), "`limits`")
  refused(plot(fit_of(1:4 + 0), "contour"), "pairs")
  for (type in c("weights", "tolerance", "stages", "paths")) refused(plot(pair_fit, type), type)
  refused(plot_fits(list(pair_fit)), "name")
  refused(plot_fits(pair_fit), "list of fits")
  refused(plot_fits(list(a = pair_fit, b = fit_of(1))), "in common")
})

test_that("a whole parameter gives a legible number of panels, and chosen variables give all", {
  fit <- monte_carlo(5, function() list(z = rnorm(50)), seed = 1)
  whole <- plot(fit, "hist", "z")
  expect_identical(nlevels(whole$data$variable), 36L)
  expect_match(whole$labels$caption, "36 of 50")
  expect_identical(nlevels(plot(fit, "hist", paste0("z[", 1:50, "]"))$data$variable), 50L)
})

test_that("bayesplot takes a fit", {
  skip_if_not_installed("bayesplot")
  medians <- bayesplot::mcmc_intervals_data(pair_fit)$m
  expect_equal(medians, summary(pair_fit)$median)
  trace <- bayesplot::mcmc_trace(pair_fit, "b")
  expect_identical(trace$data$value, as.matrix(pair_fit)[, "b"])
  b <- unclass(pair_fit$draws)[, , "b"]
  expect_equal(bayesplot::rhat(pair_fit, "b"), c(b = posterior::rhat(b)))
  expect_equal(bayesplot::neff_ratio(pair_fit)[["b"]], posterior::ess_bulk(b) / length(b))
})
