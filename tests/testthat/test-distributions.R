sigma <- matrix(c(4, 1.6, 1.6, 1), 2)

test_that("dmvnormal() agrees with mvtnorm, for points in any shape", {
  skip_if_not_installed("mvtnorm")
  points <- rbind(c(0, 0), c(3, -1), c(60, -60))
  want <- mvtnorm::dmvnorm(points, c(1, 2), sigma, log = TRUE)
  expect_equal(dmvnormal(points, c(1, 2), sigma, log = TRUE), want)
  expect_equal(dmvnormal(as.data.frame(points), 1:2, sigma), exp(want))
  for (point in list(c(3, -1), c(3L, -1L), rbind(c(3, -1)), cbind(c(3, -1)))) {
    expect_equal(dmvnormal(point, rbind(1:2), sigma, log = TRUE), want[2])
  }
  expect_equal(dmvnormal(points), mvtnorm::dmvnorm(points))
  expect_equal(dmvnormal(1:3, 1, 4), dnorm(1:3, 1, 2))
  expect_identical(dmvnormal(rbind(c(Inf, Inf), c(NA, 0)), 1:2, sigma), c(0, NA))
})

test_that("rmvnormal() has the right moments, and follows set.seed()", {
  set.seed(1)
  x <- rmvnormal(1e5, c(a = 1, b = 2), sigma)
  expect_identical(colnames(x), c("a", "b"))
  expect_lt(max(abs(colMeans(x) - 1:2) / sqrt(diag(sigma) / 1e5)), 4)
  expect_lt(max(abs(cov(x) - sigma) / sqrt((sigma^2 + tcrossprod(diag(sigma))) / 1e5)), 4)
  set.seed(1)
  expect_identical(rmvnormal(2, c(a = 1, b = 2), sigma), x[1:2, ])
  expect_identical(dim(rmvnormal(0, 1:3)), c(0L, 3L))
})

test_that("a distribution that does not fit together is refused", {
  expect_abort(dmvnormal(1:3, 1:2, sigma), "argument", "3 elements")
  expect_abort(dmvnormal(1:2, 1:3, sigma), "argument", "`mean`")
  expect_abort(rmvnormal(1, 1:2, matrix(c(1, 2, 2, 1), 2)), "argument", "positive definite")
  expect_abort(rmvnormal(1, 1:2, matrix(c(2, 1, 0, 2), 2)), "argument", "symmetric")
  expect_abort(rmvnormal(-1), "argument", "`n`")
})

test_that("log_sum_exp() neither overflows nor underflows", {
  expect_equal(log_sum_exp(c(800, 800)), 800 + log(2))
  expect_equal(log_sum_exp(matrix(-800L, 10, 10)), -800 + log(100))
  expect_identical(log_sum_exp(numeric()), -Inf)
  expect_identical(log_sum_exp(c(-Inf, -Inf)), -Inf)
  expect_identical(log_sum_exp(c(Inf, 0)), Inf)
  expect_identical(log_sum_exp(c(NA, 0)), NA_real_)
  expect_abort(log_sum_exp("a"), "argument")
})
