test_that("multivariate densities agree with the originals", {
  for (size in c(1, 2, 5, 20)) {
    point <- function(x) numbers_from(x, size)
    points <- function(x) `rownames<-`(matrix_from(x, 20, size), letters[1:20])
    fixed <- covariance_from(1:3, size)
    banded <- 2 * diag(size) + (abs(row(fixed) - col(fixed)) == 1) / 2
    for (density in list(mvtnorm::dmvnorm, mvtnorm::dmvt, dmvnormal)) {
      expect_results(
        c(density(point(x), log = TRUE), density(point(x), point(1:3), fixed, log = FALSE)),
        density(point(x), sigma = banded, log = TRUE),
        density(points(x), point(x^2), covariance_from(x, size), log = TRUE)
      )
    }
  }
  expect_results(mvtnorm::dmvt(x, df = exp(x[1])))
  expect_results(mvtnorm::dmvt(x, df = 0), dmvnormal(x, 1, 2)[2:3])
})

test_that("a bad covariance has the same effect as in the originals", {
  indefinite <- function(x) matrix(c(1, 2, 2, 1) * x[1], 2)
  for (density in list(mvtnorm::dmvnorm, mvtnorm::dmvt, dmvnormal)) {
    expect_results(
      density(rbind(x[1:2], 0), sigma = indefinite(x), log = TRUE),
      density(x[1:2], sigma = indefinite(1), log = FALSE),
      density(x, sigma = matrix_from(x, 3) + 9 * diag(3)),
      density(x, sigma = diag(3) + 1e-3 + 1e-14 * matrix_from(x, 3)),
      density(x, 1:2),
      fails = TRUE
    )
  }
  expect_results(dmvnormal(c(x[1], Inf, Inf), sigma = covariance_from(x, 3), log = TRUE))
})

test_that("multivariate draws replay the originals", {
  for (size in c(1, 2, 6)) {
    centre <- setNames(seq_len(size), letters[seq_len(size)])
    fixed <- covariance_from(1:3, size)
    for (n in c(1, 20)) {
      expect_simulates(function() {
        sigma <- covariance_from(rnorm(3), size)
        c(
          fingerprint(mvtnorm::rmvnorm(n, centre, fixed)), mvtnorm::rmvnorm(n, sigma = sigma),
          mvtnorm::rmvnorm(n, centre, fixed, "chol"), mvtnorm::rmvnorm(n, centre, fixed, "svd"),
          mvtnorm::rmvt(n, sigma, 4, centre), mvtnorm::rmvt(n, fixed, 3, centre, "Kshirsagar"),
          fingerprint(MASS::mvrnorm(n, centre, fixed)), fingerprint(rmvnormal(n, centre, fixed)),
          rmvnormal(n, sigma = sigma)
        )
      }, seeds = 1:3)
    }
  }
})

test_that("the definitions for packages that may be absent follow their formulas", {
  definition <- function(name) function_table()$definitions[[name]]
  shares <- function(x) c(plogis(x[1]), 1 - plogis(x[1]))
  for (package in c("gtools", "MCMCpack", "extraDistr", "LaplacesDemon")) {
    density <- definition(paste0(package, "::ddirichlet"))
    draw <- definition(paste0(package, "::rdirichlet"))
    expect_equal(density(rbind(c(0.3, 0.7), 0:1), c(1, 5)), dbeta(c(0.3, 0), 1, 5))
    expect_results(density(shares(x), exp(x[2:3])), density(rbind(shares(x), shares(-x)), 2:3))
    expect_simulates(function() draw(2, c(0.5, 2, 3)), seeds = 1:2)
    means <- colMeans(with_seed(1, draw(4000, c(1, 3))))
    expect_lt(abs(means[1] - 0.25), 4 * sqrt(3 / 80 / 4000))
  }
  expect_equal(definition("gtools::ddirichlet")(c(0.3, 0.3), c(2, 2)), 0)
  total <- definition("matrixStats::logSumExp")
  expect_equal(total(c(800, NA, 800), na.rm = TRUE), 800 + log(2))
  expect_results(total(800 + x), definition("matrixStats::rowLogSumExps")(matrix_from(x, 20, 3)))
})
