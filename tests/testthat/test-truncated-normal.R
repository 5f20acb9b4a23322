test_that("draws are right in far tails and narrow intervals", {
  withr::local_seed(1)
  x <- rtruncnormal(1e5, 0, 1, lower = 40)
  expect_within_errors(c(mean(x), sd(x)), c(40.024969, 0.024953), 0.025 * sqrt(c(1, 2) / 1e5))
  expect_gt(ks.test(rtruncnormal(5000, -1e9, 1, lower = 0), "pexp", 1e9)$p.value, 1e-3)
  expect_gt(ks.test(rtruncnormal(5000, 3, 1, 0, 1e-12), "punif", 0, 1e-12)$p.value, 1e-3)
  within <- function(q) (pnorm(q, 1, 2) - pnorm(-2, 1, 2)) / diff(pnorm(c(-2, 2), 1, 2))
  expect_gt(ks.test(rtruncnormal(5000, 1, 2, -2, 2), within)$p.value, 1e-3)
})

test_that("draws recycle, follow set.seed(), and are NaN for invalid parameters", {
  x <- withr::with_seed(1, rtruncnormal(6, lower = c(0, -Inf), upper = c(Inf, 0)))
  expect_identical(sign(x), rep(c(1, -1), 3))
  expect_identical(x, withr::with_seed(1, rtruncnormal(1:6, 0L, 1L, c(0, -Inf), c(Inf, 0))))
  expect_identical(rtruncnormal(0), numeric())
  expect_warning(x <- rtruncnormal(2, lower = 0:1, upper = 0.5), "`lower` is not below")
  expect_identical(is.nan(x), c(FALSE, TRUE))
  expect_warning(expect_identical(dtruncnormal(0, sd = -1), NaN), class = "ergodic_warning")
  expect_abort(rtruncnormal(1, "a"), "argument", "`mean`")
})

test_that("the density agrees with the textbook's, and integrates to 1 where that fails", {
  x <- c(a = -3, b = -1, c = 0.5, d = 2, e = 4)
  for (ends in list(c(-1, 2), c(-Inf, 0), c(1.5, Inf), c(-Inf, Inf), c(1.5, 3))) {
    want <- dnorm(x, 1, 2) / diff(pnorm(ends, 1, 2)) * (x >= ends[1] & x <= ends[2])
    expect_equal(dtruncnormal(x, 1, 2, ends[1], ends[2]), want, tolerance = 1e-12)
  }
  expect_equal(dtruncnormal(1, 1:3, 1:2), dnorm(1, 1:3, 1:2))
  expect_identical(dtruncnormal(c(-Inf, Inf, NA), lower = 0), c(0, 0, NA))
  for (start in c(-1e-7, 0, 3, 40, 999, 1001, 1e8)) {
    for (width in c(1e-12, 9e-6, 2e-5, 0.01, Inf)) {
      reach <- min(width, 40 / max(start, 1))
      density <- function(u) reach * dtruncnormal(u * reach, -start, 1, 0, width)
      expect_equal(integrate(density, 0, 1, rel.tol = 1e-10)$value, 1, tolerance = 1e-7)
    }
  }
})

test_that("both compile", {
  y <- c(0.3, 1.7, 0.9)
  positive <- function(p) sum(dtruncnormal(y, p[1], p[2], 0, log = TRUE))
  expect_compiles(positive, c(1, 2), 0:1, c(-30, 1))
  expect_compiles(function(p) dtruncnormal(p[1], 0, p[2], -1, p[3]), c(0.5, 2, 1), c(0.2, 0.5, 4))
  expect_compiles(function(p) dtruncnormal(p[1], p[2], p[3], log = TRUE), c(0.5, 2, 1))
  for (engine in compiled_engines()) {
    tails <- function() rtruncnormal(2, lower = c(40, -Inf), upper = c(Inf, 0)) + rnorm(1, 0, 1e-3)
    fit <- monte_carlo(5000, tails, engine = engine, seed = 1)
    expect_moments(fit, c(40.024969, -sqrt(2 / pi)))
  }
})
