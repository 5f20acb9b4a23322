test_that("d, p and q functions agree with R in every form, out to the edges", {
  for (family in c(continuous_families, discrete_families)) {
    for (variant in family_variants(family)) expect_matches_r(variant)
  }
})

test_that("derivatives agree with differences, for scalars and for long vectors", {
  for (family in c(continuous_families, discrete_families)) {
    is_discrete <- identical(family$x, counts)
    sizes <- switch(family$name, binom = "size", hyper = c("m", "n", "k"))
    fixed <- c(if (is_discrete) "x", sizes)
    variants <- Filter(function(it) !is_discrete || it$form != "q", family_variants(family))
    for (form in split(variants, vapply(variants, `[[`, "", "form"))) {
      usual <- form[[1L]]$usual
      free <- setdiff(names(usual), fixed)
      if (!length(free)) next
      terms <- lapply(seq_along(form), function(k) {
        call <- form[[k]]$call
        if (form[[k]]$form == "q" && call$log.p) call[[2L]] <- quote(log(x))
        bquote(.(k) * sum(.(call)))
      })
      total <- Reduce(function(a, b) call("+", a, b), terms)
      values <- quote(c(as.list(usual[fixed]), lapply(as.list(theta), `*`, spread)))
      at <- as.function(c(list(theta = NULL, spread = NULL), call("with", values, total)))
      spread <- seq(0.9, 1.1, length.out = 37)
      expect_compiles(function(theta) at(theta, 1) + at(theta, spread) / 37, usual[free])
    }
  }
})

test_that("derivatives are finite at the edges where values are", {
  expect_compiles(function(b) sum(dpois(c(0, 2), b * c(0, 1), log = TRUE)), 1.5)
  exposure <- rep(0:3, 10)
  expect_compiles(function(b) sum(dpois(exposure, b * exposure, log = TRUE)), 1.5)
  expect_compiles(function(b) sum(dbinom(exposure, 3, (exposure / 3)^b, log = TRUE)), 1.5)
  expect_compiles(function(b) {
    sum(dbinom(exposure > 0, 1, pmin(b * exposure, 1), log = TRUE))
  }, 0.4)
  expect_compiles(function(b) {
    sum(dnbinom(exposure, b[1], mu = b[2] * exposure, log = TRUE))
  }, c(2, 1.5), c(2e6, 1.5))
  x <- rep(c(-1, 0, 0.5, 2, Inf), 8)
  expect_compiles(function(b) {
    sum(log(0.1 + dgamma(x, b[1], b[2]) + dlnorm(x, b[1], b[2]) + dweibull(x, b[1], b[2]) +
              dbeta(x, b[1], b[2]) + dexp(x, b[1]) + dnorm(x, b[1], b[2]) + dt(x, b[1])))
  }, c(2.5, 1.5))
  expect_compiles(function(b) {
    sum(pgamma(x, b[1], b[2]) + plnorm(x, b[1], b[2]) + pweibull(x, b[1], b[2]) + pexp(x, b[1]) +
          pnorm(x, b[1], b[2]) + plogis(x, b[1], b[2]) + pcauchy(x, b[1], b[2]))
  }, c(2.5, 1.5))
  expect_compiles(function(b) dgamma(0, 1, b, log = TRUE) + dbeta(0, 1, b, log = TRUE), 1.5)
  expect_compiles(function(b) dlogis(0, b) + pcauchy(0, b, log.p = TRUE) + dt(b, 3), 0)
})

test_that("huge counts and shapes keep their digits", {
  expect_compiles(function(b) {
    dpois(3e9, 3e9 + 1e4 * b, log = TRUE) + dbinom(3e9, 1e10, 0.3 + 1e-5 * b, log = TRUE) +
      dgamma(1 + 1e-4 * b, 1e8, 1e8, log = TRUE) + dbeta(0.5 + 1e-4 * b, 1e8, 1e8, log = TRUE)
  }, 1)
  # Only one ball is left, and it is the white one.
  left <- compile_call(quote(dhyper(0, 1, n, n, log = TRUE)), list(n = 5))
  expect_equal(left(1e10), -log1p(1e10), tolerance = 1e-12)
})

test_that("link functions cancel, so that nothing overflows", {
  y <- rep(c(0, 1, 1), 13)
  x <- seq(-1, 1, length.out = 39)
  sign <- 2 * y - 1
  cases <- list(
    list(function(b) sum(dbinom(y, 1, plogis(b * x), log = TRUE)), plogis),
    list(function(b) sum(dbinom(2 * y, 2, plogis(b * x), log = TRUE)) / 2, plogis),
    list(function(b) sum(dbinom(y, 1, pnorm(b * x), log = TRUE)), pnorm)
  )
  for (case in cases) {
    expect_compiles(case[[1L]], 0.5, 0, -3)
    compiled <- as.function(target(case[[1L]], init = 0.5, engine = compiled_engines()[1L]))
    expect_equal(compiled(900), sum(case[[2L]](900 * x * sign, log.p = TRUE)))
  }
  poisson <- function(b) sum(dpois(y, exp(b + x), log = TRUE))
  compiled <- as.function(target(poisson, init = 0.5, engine = compiled_engines()[1L]))
  expect_equal(compiled(-900), sum(y * (x - 900)))
})

test_that("a Bernoulli density agrees with R at its edges", {
  grid <- expand.grid(x = counts, prob = chances)
  call <- quote(dbinom(x, 1, prob, log = TRUE))
  expect_matches_r(list(call = call, grid = grid, usual = c(x = 1, prob = 0.3)))
})

test_that("arguments recycle, and give their attributes to the result", {
  y <- matrix(seq(-1, 1, length.out = 60), 20)
  expect_compiles(function(b) sum(dnorm(y, b, c(1, 2), log = TRUE)[, 2]), c(0.1, 0.5, 1, 2))
  expect_compiles(function(b) pexp(2, c(u = b[1], v = b[2]), b[1] > 1)[["v"]], c(0.5, 2), c(3, 2))
  expect_compiles(function(b) b + length(dgamma(numeric(), b)), 1)
})

test_that("what does not compile says why", {
  expect_obstacle(function(b) dt(b, 3, ncp = 1), 1, "`ncp` does not compile")
  expect_obstacle(function(b) suppressWarnings(dgamma(b, 2, 2, 0.5)), 1, "both `rate` and `scale`")
})

test_that("dmultinom() agrees with R", {
  expect_compiles(function(w) dmultinom(c(3, 0, 5, 0), prob = c(w, 0), log = TRUE), c(1, 2, 3))
  expect_compiles(function(w) dmultinom(c(3, 1, 5), 9, c(w[1], 0, w[2])) + w[1], c(1, 2))
  x <- rep(0:3, 10)
  expect_compiles(function(b) dmultinom(x, prob = exp(b * x), log = TRUE), 0.3)
  f <- function(w) dmultinom(1:2, prob = w)
  compiled <- as.function(target(f, init = c(1, 2), engine = "interpreter"))
  expect_error(compiled(c(-1, 2)), "finite, non-negative and not all 0")
})

test_that("the truncated normal agrees with truncnorm, and outlasts it in the tail", {
  x <- seq(-2, 4, length.out = 41)
  expect_compiles(function(b) {
    sum(x * truncnorm::dtruncnorm(x, 0, Inf, b[1], b[2])) +
      sum(x * truncnorm::dtruncnorm(x, b = 1.03, mean = b[1], sd = b[2])) +
      sum(x * truncnorm::dtruncnorm(x, b[3], c(3, Inf, 2), b[1], b[2])[-1]) +
      sum(truncnorm::ptruncnorm(x, b[3], 3, b[1], b[2]) + truncnorm::ptruncnorm(x, 0, Inf, b[1]))
  }, c(0.5, 2, -1.03), c(-2, 1.5, 0.33))
  f <- function(mean) log(truncnorm::dtruncnorm(0.1, 0, Inf, mean))
  compiled <- as.function(target(f, init = 1, engine = "interpreter"))
  expect_equal(compiled(-40), dnorm(40.1, log = TRUE) - pnorm(-40, log.p = TRUE))
})

test_that("a rate with an exposure agrees with R", {
  counts <- 1:40 %% 5
  for (exposure in list(sqrt(1:40), c(1:4, 0, 6:40))) {
    expect_compiles(function(x) sum(dpois(counts, exposure * exp(x), log = TRUE)), 0.3, -4)
  }
})
