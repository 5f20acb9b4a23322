test_that("every generator replays on R's stream, short and long", {
  draws <- function(n) {
    c(
      runif(n, -1, c(1, 4)), rnorm(n, c(0, 10, -5), c(1, 0.1)), rlnorm(n, 1, 0.4), rexp(n, 3),
      rgamma(n, c(0.5, 6), 2), rgamma(n, 3, scale = 5), rchisq(n, 3), rweibull(n, 0.8, 2),
      rbeta(n, 0.4, 2), rf(n, 4, 6), rt(n, 3), rcauchy(n, 2, 0.5), rlogis(n, 1, 2),
      rbinom(n, c(12, 200), 0.3), rpois(n, c(0.3, 45)), rgeom(n, 0.1), rhyper(n, 12, 30, 9),
      rnbinom(n, 3, 0.2), rnbinom(n, 0.5, mu = 4), truncnorm::rtruncnorm(n, 0, Inf, -1, 2)
    )
  }
  expect_simulates(function() c(draws(1), draws(c(9, 9, 9)), draws(40), draws(0)), seeds = 1:3)
  expect_simulates(function() sum(draws(rpois(1, 2))))
})

test_that("degenerate and invalid parameters take nothing from the stream", {
  expect_simulates(function() {
    # The compiler cannot know that this is 0.
    zero <- floor(runif(1))
    odd <- zero + c(0, -1, Inf, NA, 1)
    c(
      rnorm(5, 2, odd), rnorm(5, odd), rlnorm(5, 0, odd), runif(5, 0, odd), rexp(5, odd),
      rgamma(5, odd), rbinom(5, odd, 0.5), rbinom(5, 3, odd), rpois(5, odd), rgeom(5, odd),
      rnorm(2, numeric()), rbinom(1, -3, 0.5), runif(1)
    )
  })
})

test_that("counts are integers unless they are too large", {
  # Only integers overflow to NA.
  expect_simulates(function() c(rpois(2, 3 * runif(1)), rbinom(1, 5, 0.5)) + .Machine$integer.max)
  expect_simulates(function() c(rpois(1, 1e12) + 1L, rpois(1, 1e12 * rexp(1)) + 1L))
})

test_that("sample() follows R for ranges, vectors, weights, text and names", {
  expect_simulates(function() {
    c(
      sample(6), sample(40, 20), sample(10, 1), sample(2.5, 3, TRUE), sample.int(1e9, 2),
      sample(5, 3, prob = c(10, 1, 0, 4, 2)), sample(c(2.5, -1, 7), 30, TRUE, runif(3)),
      sample(0.5), sample(3, 0), sample(c(TRUE, FALSE), 2), sample.int(4, 1, prob = rexp(4)),
      sample(c("a", "b", "c"), 4, replace = TRUE) == "b",
      names(sample(c(a = 4, b = 9), 1)) == "a", as.integer(sample(factor(c("u", "v", "v"))))
    )
  })
  # One number stands for a range, even if only the run shows that there is one.
  expect_simulates(function() {
    pool <- c(9, c(4, 6)[runif(2) < 0.4])
    c(sample(pool, 1), sum(sample(pool)), sample(rpois(1, 2), 1))
  }, seeds = 1:30)
})

test_that("sample() and rmultinom() signal R's errors", {
  fails <- function(f, message) {
    simulate <- function() if (runif(1) < 0.01) sum(f(floor(runif(1)))) else 0
    expect_error(monte_carlo(5000, simulate, engine = "interpreter", seed = 1), message)
  }
  fails(function(zero) sample(3, 4 + zero), "larger than the population")
  fails(function(zero) sample(3, zero - 1), "invalid 'size' argument")
  fails(function(zero) sample.int(zero, 1), "invalid first argument")
  fails(function(zero) sample(3, 1, prob = c(1, zero)), "incorrect number of probabilities")
  fails(function(zero) sample(2, 1, prob = c(2, zero - 1)), "negative probability")
  fails(function(zero) sample(2, 1, prob = c(1, 0 / zero)), "NA in probability vector")
  fails(function(zero) sample(2, 1, prob = c(0, zero)), "too few positive probabilities")
  fails(function(zero) sample(2, 2, prob = c(1, zero)), "too few positive probabilities")
  fails(function(zero) rmultinom(1, 3, c(0, zero)), "no positive probabilities")
  fails(function(zero) rnorm(zero - 1), "invalid arguments")
})

test_that("rmultinom() replays, with its shape and names", {
  expect_simulates(function() {
    named <- rmultinom(2, 15, c(a = 2, b = 0, c = 5, d = 1))
    c(named, named["c", ], rmultinom(20, rpois(1, 30), c(runif(20), 0)))
  })
})

test_that("compiled draws have their distributions", {
  simulate <- function() {
    c(
      punif(runif(1, -1, 4), -1, 4), pnorm(rnorm(1, 3, 2), 3, 2), plnorm(rlnorm(1, 1, 2), 1, 2),
      pexp(rexp(1, 3), 3), pgamma(rgamma(1, 0.5, 2), 0.5, 2), pchisq(rchisq(1, 3), 3),
      pgamma(rgamma(1, 3, scale = 5), 3, scale = 5), pweibull(rweibull(1, 0.8, 2), 0.8, 2),
      pbeta(rbeta(1, 0.4, 2), 0.4, 2), pf(rf(1, 4, 6), 4, 6), pt(rt(1, 3), 3),
      pcauchy(rcauchy(1, 2, 3), 2, 3), plogis(rlogis(1, 1, 2), 1, 2),
      truncnorm::ptruncnorm(truncnorm::rtruncnorm(1, 0, 3, -1, 2), 0, 3, -1, 2),
      spread_over(rbinom(1, 12, 0.3), pbinom, 12, 0.3), spread_over(rpois(1, 4), ppois, 4),
      spread_over(rgeom(1, 0.2), pgeom, 0.2), spread_over(rnbinom(1, 3, 0.2), pnbinom, 3, 0.2),
      spread_over(rnbinom(1, 0.5, mu = 4), pnbinom, 0.5, mu = 4),
      spread_over(rmultinom(1, 9, c(1, 2, 5))[2], pbinom, 9, 0.25),
      spread_over(sample(3, 1, prob = c(1, 2, 1)) - 1, pbinom, 2, 0.5),
      (sample(7, 1) - runif(1)) / 7
    )
  }
  # A count's distribution function is uniform once it is spread over its step.
  spread_over <- function(count, cdf, ...) runif(1, cdf(count - 1, ...), cdf(count, ...))
  n <- 20000
  fit <- monte_carlo(n, simulate, engine = compiled_engines()[1L], seed = 1)
  distances <- apply(as.matrix(fit), 2L, function(u) max(abs(sort(u) - seq_len(n) / n)))
  expect_length(distances, 22L)
  # Kolmogorov's bound at a level of 1e-4 for each.
  expect_lt(max(distances), sqrt(log(2 / 1e-4) / (2 * n)))
})
