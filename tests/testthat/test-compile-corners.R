# Corners of R that random programs, or a close reading, once showed compiled code to get wrong.

# Values and errors must be R's at each point, and no check at compile time gets to see them.
expect_like_r <- function(body, ...) {
  points <- lapply(list(...), function(x) list(as.double(x)))
  program <- list(
    seed = 0L, kind = "density", n = 3L, m = 2L, is_general = FALSE, body = substitute(body),
    points = points
  )
  result <- check_program(program)
  expect_identical(result$detail, "")
  expect_false(any(startsWith(result$outcomes, "refused")))
}

test_that("ifelse() leaves an arm that it does not need without effect", {
  expect_like_r(sum(ifelse(x > 2, checked(x[1]), x)), c(1, 3), c(-2, 0.5), c(-2, 3))
  expect_like_r({
    s <- x[1]
    ifelse(x[2] > 0, s <- 5, 1) + s
  }, c(1, 2), c(1, -2))
  expect_like_r({
    halvings <- function(z) {
      while (!(z > 0 && z < 1)) z <- z / 2
      z
    }
    sum(ifelse(x > 0, halvings(x[1]), x))
  }, c(5, 1), c(-1, -2))
  expect_like_r({
    product <- function(k) ifelse(k == 0, 1, x * product(k - 1))
    product(3)
  }, 1.5)
})

test_that("missing() follows assignments on each path", {
  expect_like_r({
    inner <- function(b) if (missing(b)) 7 else b
    outer <- function(z, b) {
      if (z > 0) b <- 2 * z
      if (missing(b)) inner(b) + z else inner(b)
    }
    outer(x)
  }, 1.5, -1.5)
})

test_that("a loop sees the names that its earlier iterations have masked", {
  expect_like_r({
    for (i in 1:40) {
      x <- sin(x)
      sin <- cos
    }
    x
  }, 0.5)
  expect_like_r({
    for (i in 1:40) {
      x <- x + besselJ(m, 0)
      m <- 1
    }
    x
  }, 0.5)
})

test_that("a function called by name with constants has its effects once", {
  expect_like_r({
    add <- function(by) x <<- x + by
    do.call("add", list(1))
    x
  }, 0.5)
})

test_that("sub-assignment keeps R's rules for empty, long and invalid subscripts", {
  expect_like_r({
    y[[x[1]]] <- x[2]
    digest(y)
  }, c(2.5, 1), c(5.5, 1), c(0.5, 1), c(0, 1))
  expect_like_r({
    w <- 1
    w[x > 0] <- x[1]
    digest(w)
  }, c(1, -1, -1), c(-1, 1, -1))
  expect_like_r({
    w <- NULL
    w[1] <- x[x > 0]
    digest(w)
  }, c(1, -1), c(-1, -1))
  expect_like_r(digest(ragged[[sqrt(x)]]), 4.5, -1)
})

test_that("attributes follow lengths that are only known at run time", {
  expect_like_r(digest_array(atan2(x[x > 0], square)), c(1, 2, 3, 4), c(1, 2, -3, -4))
  expect_like_r(digest_array(atan2(x, square[x > 0, , drop = FALSE])), c(1, 2), c(-1, -2))
  expect_like_r(digest_array(square + x[x > 0]), c(1, 2), c(-1, -2))
  expect_like_r(digest_array(matrix(1, x[1], 1) + x), c(2.5, 1), c(1.5, 1))
})

test_that("integers overflow to NA in running sums but not in sums, and are never NaN", {
  expect_like_r(digest(cumsum(as.integer(x * 1e9))), c(0.5, 0.5, 0.5), c(2, 2, -2))
  expect_like_r(digest(sum(as.integer(x * 1e9))), c(0.5, 0.5), c(2, 2))
  expect_like_r(x + is.nan(as.integer(sqrt(x))), 2.5, -1)
})

test_that("a case too rare to compile is an error that says so, which try() cannot hide", {
  grow <- function(x) sum(replace(diag(2), x, 1))
  compiled <- as.function(target(grow, init = 2, engine = "interpreter"))
  expect_error(compiled(5), "past the end of a matrix", class = "ergodic_error_compile")
  expect_obstacle(function(x) tryCatch(grow(x), error = function(e) 0), 2, "catches errors")
})

test_that("what try() left half done is never taken for untouched", {
  expect_obstacle(function(x) {
    total <- 0
    try(silent = TRUE, for (i in 1:40) {
      stopifnot(i < x)
      total <- total + i
    })
    total
  }, 50, "set before an error was caught")
  expect_obstacle(function(x) {
    flag <- 0
    try(silent = TRUE, if (x < 0) {
      flag <- 1
      stop("negative")
    })
    flag
  }, 1, "set before an error was caught")
})

test_that("an empty arm of ifelse() gives NA, and NULL is not a number", {
  expect_like_r(digest(ifelse(x > 0, x[x > 5], x)), c(6, -1), c(1, -1))
  expect_like_r(sum(exp(if (x > 0) x)), 1, -1)
  expect_like_r(sum((if (x > 0) x) %*% t(y)), 1, -1)
})

test_that("rare cases elsewhere do not keep general code from compiling", {
  expect_like_r({
    rows <- sapply(seq_len(x[1]), function(k) x * k)
    tried <- try(checked(x[2]), silent = TRUE)
    chosen <- vapply(1:20, function(k) k * y[x[3]][1], 1)
    sum(apply(rows, 1, max), chosen, if (inherits(tried, "try-error")) 0 else tried)
  }, c(2.5, 1, 1.5), c(3.5, -4, -1.5))
})

test_that("generics that mask R's functions compile, and so does a local Vectorize()", {
  expect_like_r(digest(methods::kronecker(square, x)), c(1, 2))
  expect_like_r(digest(Vectorize(function(a) if (a > x) a else x)(y)), 0.5)
})

test_that("a default sees the changes made before its first use, on every path", {
  expect_like_r((function(a, b = a * 2) {
    for (i in 1:30) {
      a <- a + 1
      z <- b
    }
    z
  })(x), 0.5)
  expect_like_r((function(a, b = a * 2) {
    if (a > 0) b <- 1
    a <- a + 1
    b
  })(x), 0.5, -0.25)
})

test_that("deeply nested ifelse() compiles, though each arm must wait", {
  nest <- function(inner, k) bquote(ifelse(x < .(-k), .(k), .(inner)))
  eval(bquote(expect_like_r(.(Reduce(nest, 1:30, quote(checked(x)))), 0.5, -7.5, 3)))
})

test_that("NA, -Inf and empty lists have their meanings in R", {
  expect_like_r(digest(y[x * Inf]), 1, -1)
  if (refuses_nan(chol)) expect_like_r(mvtnorm::dmvnorm(1:2, x, diag(x)), c(1, 2), c(NA, 2))
  expect_like_r(digest(rep(y, each = sqrt(x))), 4.5, -1)
  expect_like_r(is.null(unlist(lapply(x[x > 0], sqrt))), 1, -1)
})

test_that("R is not given code that needs the frame it was written in", {
  expect_like_r((function(...) besselJ(..1, 0) * x)(2), 0.5)
  expect_like_r((function(b = 1) besselJ(if (missing(b)) 2 else b, 0) * x)(), 0.5)
})

test_that("NULL, zero and long masks are refused or passed on as in R", {
  expect_like_r(digest(rep(if (x > 0) x, length.out = 3)), 0.5, -1)
  expect_like_r(if (x > 0) x else length(`[[<-`(list(x), 0, value = 1)), 0.5, -1)
  expect_like_r(sum(square[seq_len(x) == 1, ]), 2.5, 3.5)
  expect_like_r(digest(x[x > 0] && TRUE), 0.5, -1)
})

test_that("a call on constants still forces a lazy argument for good", {
  expect_like_r({
    s <- 1
    scale_by <- (function(k) function(z) k * z)(s)
    first <- do.call("scale_by", list(2))
    s <- 10
    first + scale_by(x[1])
  }, c(1, 2))
})

test_that("an infinite factor makes NaN of a long sum whose terms differ in sign", {
  waves <- sin(1:50)
  expect_compiles(function(x) sum(waves / x), 2, 0)
  expect_compiles(function(x) sum(x[1] * cos(waves * x[2])), c(1, 3), c(Inf, 3), c(Inf, 0.1))
  expect_compiles(function(x) sum(x[1] * (waves + x[2])), c(1, 3), c(Inf, 0), c(Inf, 3))
})

test_that("an argument that is NA only at run time means what it does to R", {
  expect_like_r(digest(rep(x, 2, length.out = sum(x > 0))), c(1, 2, -1), c(1, NA, 2))
  expect_like_r(digest(order(x, decreasing = x[1] > 0)), c(1, 2), c(-1, 2), c(NA, 2))
})

test_that("an empty vector takes nothing only of its own type", {
  expect_like_r(digest(`[<-`(x[x > 0], 1, x[x > 0])), 1, -1)
  expect_like_r(digest(`[<-`(x[x > 0], 1, which(x > 0))), 1, -1)
})

test_that("a Weibull distribution of infinite shape has its step at the scale", {
  expect_like_r(sum(pweibull(1:3, x, 2)) + digest(dweibull(2, x, 2)), 1.5, Inf)
})

test_that("mathematical functions refuse NULL", {
  expect_like_r(sum(x, if (x > 0) abs(NULL)), 1, -1)
  expect_like_r(sum(x, if (x > 0) round(NULL)), 1, -1)
})

test_that("a name that R's own closure cannot see is an obstacle", {
  hidden <- function(x) {
    wave <- sin
    -x^2 + sum(Vectorize(function(a) do.call("wave", list(a)))(1:3))
  }
  expect_message(f <- as.function(target(hidden, init = 1)), class = "ergodic_fallback")
  expect_equal(f(2), hidden(2))
})

test_that("weights can be normalised by a total whose reciprocal overflows", {
  knots <- seq(-1, 1, length.out = 40)^3
  smooth <- function(x) {
    weights <- exp(x - knots^2)
    sum(weights / sum(weights) * knots^2) + sum(weights / sum(weights) * (knots - 0.5))
  }
  expect_compiles(smooth, 0, -716, gradient = FALSE)
})

test_that("sign() keeps NA apart from NaN, and a matrix needs room for its data", {
  expect_like_r(as.numeric(is.nan(sign(if (x > 0) x else NA))), 1, -1)
  expect_like_r(sum(matrix(c(x, 1), nrow = 2 * (x > 0))), 1, -1)
})
