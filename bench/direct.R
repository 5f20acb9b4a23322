# Times the direct methods beside the vectorised R that a lecture would write, on one core.
# Our time is the whole call, compiling included. Run it from the top of the package, with
# `make bench`.

library(ergodic)
source("bench/common.R")
options(mc.cores = 1)
set.seed(1)

# The two sides take turns, so that a busy machine slows both alike.
race <- function(job, n, ours, theirs, rounds = 7) {
  time <- function(run) seconds(suppressWarnings(run())) # nolint: object_usage_linter.
  times <- replicate(rounds, c(time(ours), time(theirs)))
  best <- apply(times, 1L, min)
  data.frame(
    job, n = format(n, big.mark = ",", scientific = FALSE), ergodic_ms = round(1000 * best[1L], 1),
    r_ms = round(1000 * best[2L], 1), speed_up = round(best[2L] / best[1L], 2)
  )
}

semicircle <- function(x) log(2 * sqrt(1 - x^2) / pi)
two_normals <- function(x) {
  log(0.4 * dnorm(x, 4, sqrt(3)) / pnorm(4 / sqrt(3)) +
        0.6 * dnorm(x, 1, sqrt(0.5)) / pnorm(1 / sqrt(0.5)))
}
weigh <- function(n) {
  importance_sample(n, two_normals, function() rexp(1, 0.5), function(x) dexp(x, 0.5, log = TRUE))
}

dose <- c(-0.86, -0.3, -0.05, 0.73)
deaths <- c(0, 1, 3, 5)
bioassay <- bayes_model(
  function(a, b) dbinom(deaths, 5, plogis(a + b * dose), log = TRUE),
  function(a, b) dnorm(a, 0, 5, log = TRUE) + dnorm(b, 0, 10, log = TRUE),
  init = list(a = 0, b = 1)
)
bioassay_terms <- function(a, b) {
  sapply(1:4, function(i) dbinom(deaths[i], 5, plogis(a + b * dose[i]), log = TRUE))
}
bioassay_at <- function(a, b) {
  rowSums(rbind(bioassay_terms(a, b))) + dnorm(a, 0, 5, log = TRUE) + dnorm(b, 0, 10, log = TRUE)
}

race_samplers <- function(n) {
  x <- runif(n, 1, 3)
  rbind(
    race("rejection_sample", n, function() {
      rejection_sample(n, semicircle, function() runif(1, -1, 1), function(x) log(0.5), log(4 / pi))
    }, function() {
      x <- runif(n * 4 / pi, -1, 1)
      x[runif(length(x)) < (2 * sqrt(1 - x^2) / pi) / (4 / pi * dunif(x, -1, 1))]
    }),
    race("importance_sample", n, function() weigh(n), function() {
      x <- rexp(n, 0.5)
      w <- proportions(exp(two_normals(x) - dexp(x, 0.5, log = TRUE)))
      list(ess = 1 / sum(w^2), draws = sample(x, replace = TRUE, prob = w))
    }),
    race(
      "rtruncnormal", n, function() rtruncnormal(n, lower = 1),
      function() truncnorm::rtruncnorm(n, a = 1)
    ),
    race(
      "dtruncnormal", n, function() dtruncnormal(x, lower = 1),
      function() truncnorm::dtruncnorm(x, a = 1)
    )
  )
}

race_approximations <- function(n) {
  points <- round(sqrt(n))
  rbind(
    race("grid_approx (n cells)", n, function() {
      grid_approx(bioassay, from = c(-5, -10), to = c(8, 40), points = points)
    }, function() {
      grid <- expand.grid(
        a = seq(-5, 8, length.out = points), b = seq(-10, 40, length.out = points)
      )
      log_density <- bioassay_at(grid$a, grid$b)
      grid[sample(nrow(grid), 4000, TRUE, exp(log_density - max(log_density))), ]
    }),
    race("laplace_approx, corrected", n, function() {
      laplace_approx(bioassay, draws = n, correct = TRUE)
    }, function() {
      top <- optim(c(0, 1), function(p) -bioassay_at(p[1], p[2]), method = "BFGS", hessian = TRUE)
      x <- mvtnorm::rmvnorm(n, top$par, solve(top$hessian))
      ratio <- bioassay_at(x[, 1], x[, 2]) - mvtnorm::dmvnorm(x, top$par, solve(top$hessian), TRUE)
      x[sample(n, n, TRUE, exp(ratio - max(ratio))), ]
    }),
    race("variational, with its ELBO", n, function() variational(bioassay, draws = n), function() {
      draw <- function(p, z) list(a = p[1] + exp(p[3]) * z[, 1], b = p[2] + exp(p[4]) * z[, 2])
      elbo <- function(p, z) mean(do.call(bioassay_at, draw(p, z))) + p[3] + p[4]
      top <- optim(c(0, 1, 0, 0), elbo, z = matrix(rnorm(512), 256), control = list(fnscale = -1))
      elbo(top$par, matrix(rnorm(2 * n), n))
    })
  )
}

race_results <- function(n) {
  fit <- laplace_approx(bioassay, draws = n) |> suppressWarnings()
  a <- as.matrix(fit)[, "a"]
  b <- as.matrix(fit)[, "b"]
  rbind(
    race("expected_value", n, function() {
      expected_value(fit, function(a, b) plogis(a + b / 10))
    }, function() {
      p <- plogis(a + b / 10)
      c(mean(p), sd(p) / sqrt(n))
    }),
    race("draws_needed", n, function() {
      draws_needed(fit, 0.001, function(a, b) plogis(a + b / 10))
    }, function() var(plogis(a + b / 10)) / 0.001^2),
    race("generate_draws, normal", n, function() {
      generate_draws(fit, function(a, b) rnorm(1, a + b / 10))
    }, function() rnorm(n, a + b / 10)),
    race("generate_draws, binomial", n, function() {
      generate_draws(fit, function(a, b) rbinom(1, 5, plogis(a + b / 10)))
    }, function() rbinom(n, 5, plogis(a + b / 10))),
    race(
      "loo", n, function() loo::loo(fit),
      function() suppressWarnings(loo::loo(bioassay_terms(a, b), r_eff = rep(1, 4))),
      rounds = 2
    )
  )
}

# The usual shape: 4,000 draws from chains, and `n / 1000` observations.
race_loo <- function(n) {
  x <- rnorm(max(n / 1000, 10))
  y <- rnorm(length(x), 1 + x)
  line <- bayes_model(
    function(a, b) dnorm(y, a + b * x, log = TRUE), function(a, b) -(a^2 + b^2) / 50,
    init = list(a = 0, b = 0)
  )
  fit <- nuts(line)
  draws <- as.matrix(fit)
  race("loo (4,000 draws, n / 1,000 observations, or 10)", n, function() loo::loo(fit), function() {
    terms <- t(dnorm(y, cbind(1, x) %*% t(draws), log = TRUE))
    loo::loo(terms, r_eff = loo::relative_eff(exp(terms), rep(1:4, each = 1000)))
  }, rounds = 2)
}

# Coordinate ascent as a lecture would write it. `sweep` maps a list of values to the next.
ascend <- function(q, sweep) {
  repeat {
    before <- unlist(q, use.names = FALSE)
    q <- sweep(q)
    if (max(abs(unlist(q, use.names = FALSE) - before)) < 1e-10) break
  }
}

# A normal sample with unknown mean and precision, under flat priors, for `n` observations.
race_cavi <- function(n) {
  y <- rnorm(n, 3, 2)
  updates <- list(
    spread = function(precision) 1 / (n * precision),
    precision = function(spread, centre) n / (sum((y - centre)^2) + n * spread),
    centre = function() mean(y)
  )
  start <- list(spread = 1, precision = 1, centre = 0)
  race("cavi (n observations)", n, function() cavi(updates, start), function() {
    ascend(start, function(q) {
      q$spread <- updates$spread(q$precision)
      q$precision <- updates$precision(q$spread, q$centre)
      q$centre <- updates$centre()
      q
    })
  })
}

# A mixture of three unit normals with unknown means (Blei, Kucukelbir and McAuliffe, 2017).
race_cavi_mixture <- function(n) {
  y <- rnorm(n, c(-2, 0, 3))
  updates <- list(
    shares = function(m, v) {
      odds <- exp(outer(y, m) - rep((m^2 + v) / 2, each = length(y)))
      odds / rowSums(odds)
    },
    v = function(shares) 1 / (1 / 100 + colSums(shares)),
    m = function(shares, v) v * colSums(shares * y)
  )
  start <- list(shares = matrix(1 / 3, length(y), 3), v = rep(1, 3), m = c(-1, 0, 1))
  race("cavi, mixture (n observations)", n, function() cavi(updates, start), function() {
    ascend(start, function(q) {
      q$shares <- updates$shares(q$m, q$v)
      q$v <- updates$v(q$shares)
      q$m <- updates$m(q$shares, q$v)
      q
    })
  }, rounds = 3)
}

# R runs a hand-tuned random walk for all replications at once. We run the same walk for as many
# steps, and check its effective size too. The default, `nuts()`, tunes four chains for each.
race_sbc <- function(n) {
  count <- max(n / 1000, 10)
  model <- bayes_model(
    function(mu, y) dnorm(y, mu, log = TRUE), function(mu) dnorm(mu, log = TRUE),
    draw_prior = function() list(mu = rnorm(1)), data = list(y = numeric(8))
  )
  ours <- function(...) sbc(model, function(mu) list(y = rnorm(8, mu)), ..., replications = count)
  theirs <- function() {
    truth <- mu <- rnorm(count)
    y <- matrix(rnorm(8 * count, truth), count)
    log_density <- function(mu) rowSums(dnorm(y, mu, log = TRUE)) + dnorm(mu, log = TRUE)
    here <- log_density(mu)
    ranks <- 0
    for (step in 1:1000) {
      proposed <- mu + rnorm(count, sd = 0.8)
      there <- log_density(proposed)
      moves <- log(runif(count)) < there - here
      mu[moves] <- proposed[moves]
      here[moves] <- there[moves]
      if (step %% 10 == 0) ranks <- ranks + (mu < truth)
    }
  }
  rbind(
    race("sbc, the same walk (n / 1,000 replications, or 10)", n, function() {
      ours(sampler = mh, proposal_sd = 0.8, chains = 1, warmup = 0, draws = 1000)
    }, theirs),
    race("sbc, the default nuts", n, ours, theirs, rounds = 3)
  )
}

jobs <- list(
  race_samplers, race_approximations, race_results, race_loo, race_cavi, race_cavi_mixture, race_sbc
)
races <- lapply(c(1e3, 1e6), function(n) do.call(rbind, lapply(jobs, function(job) job(n))))
options(width = 100)
print(do.call(rbind, races), row.names = FALSE, right = FALSE)
