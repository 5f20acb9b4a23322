test_that("a branch on a parameter is taken at run time", {
  f <- as.function(target(function(x) if (x < 0) -x^2 / 8 else -x^2 / 2, init = 1))
  expect_equal(f(-2, gradient = TRUE), structure(-0.5, gradient = 0.5))
})

test_that("unselected elements do not poison the gradient", {
  density <- function(x) sum(ifelse(x > 0, sqrt(x), -x^2))
  f <- suppressWarnings(as.function(target(density, init = c(4, -1), engine = "interpreter")))
  expect_equal(f(c(4, -1), gradient = TRUE), structure(1, gradient = c(0.25, 2)))
  expect_compiles(density, rep(c(4, -1), 20))
})

test_that("copies stay apart", {
  density <- function(p) {
    v <- numeric(3)
    v[2] <- p
    w <- v
    w[2] <- 5
    -sum(c(1, v, w)^2) / 2
  }
  f <- as.function(target(density, init = 1, engine = "interpreter"))
  expect_equal(f(3, gradient = TRUE), structure(-17.5, gradient = -3))
  expect_compiles(function(x) {
    saved <- x
    for (i in 2:length(x)) x[i] <- x[i - 1] / 2 + sin(x[i])
    for (pass in seq_len(1 + sum(saved > 1.5))) {
      x[-1] <- rev(x)[-1] + saved[-1] / 4
    }
    sum(x * saved)
  }, sin(1:40), 3 * cos(1:40))
})

test_that("namespaced functions are R's, and the user's own functions win", {
  density <- function(a) lbeta(a, 2) + stats::dnorm(a, log = TRUE)
  f <- as.function(target(density, init = 2, engine = "interpreter"))
  expect_equal(f(1, gradient = TRUE), structure(-2.112086, gradient = -2.5), tolerance = 1e-6)
  dnorm <- function(x, mean, precision) -precision * (x - mean)^2 / 2
  expect_compiles(function(x) dnorm(x[1], 1, x[2]), c(0.3, 2))
  alias <- stats::dlogis
  expect_compiles(function(x) alias(x, log = TRUE), 0.3)
})

test_that("a variable does not hide the function of its name", {
  expect_compiles(function(x) {
    c <- x[1]
    exp <- if (c > 0) base::exp else cos
    t <- c(c, 2)
    sum(t(t)) + exp(x[2])
  }, c(1, 2), c(-1, 2))
})

test_that("a zero rate with a zero count has a finite gradient", {
  density <- function(b) sum(dpois(c(0, 2), b * c(0, 1), log = TRUE))
  f <- as.function(target(density, init = 1, engine = "interpreter"))
  expect_equal(f(1.5, gradient = TRUE), structure(-1.382217, gradient = 1 / 3), tolerance = 1e-6)
})

test_that("far tails and known hazards do not overflow", {
  at <- function(f, x) as.function(target(f, init = x / 1000, engine = "interpreter"))(x)
  expect_equal(at(function(z) pnorm(z, log.p = TRUE), -40), -804.608442)
  expect_equal(at(function(x) log(1 + exp(x)), 800), 800)
  expect_equal(at(function(x) dbinom(0, 1, plogis(x), log = TRUE), 800), -800)
  expect_equal(at(function(x) dpois(2, exp(x), log = TRUE), -800), -1600 - log(2))
  for (n in c(2, 200)) {
    expect_equal(at(function(x) log(sum(exp(x))), rep(800, n)), 800 + log(n))
    expect_equal(at(function(x) sum(log(1 + exp(x))), rep(800, n)), 800 * n)
  }
})

test_that("arguments are lazy, and defaults see later changes", {
  either <- function(test, a, b) if (test) a else b
  scaled <- function(v, centre = mean(v), unused = stop("never needed")) {
    v <- v^2
    if (missing(centre)) v[1] <- 0
    sum((v - centre)^2)
  }
  expect_compiles(function(x) {
    scaled(x) + scaled(x, cen = x[2]) + either(x[1] > 0, log(x[1]), x[1]^3)
  }, c(0.5, 2), c(-1, 1))
  expect_compiles(function(x, total = x[1] + x[2]) {
    for (i in 1:30) x[1] <- x[1] * 0.9 + x[2] / total
    x[1]
  }, c(0.5, 2))
})

test_that("closures share variables with the function that made them", {
  expect_compiles(function(x) {
    total <- 0
    add <- function(term) total <<- total + term
    for (y in seq(-2, 2, by = 0.1)) if (y > x[1]) add((y - x[2])^2)
    total
  }, c(0.05, 1), c(-1.55, 0), c(3, 0))
})

test_that("loops stop at break, next and return", { # nolint: cyclocomp.
  density <- function(x, n) {
    s <- 0
    for (i in 1:n) {
      if (sin(i) < x[1]) next
      j <- 0
      repeat {
        j <- j + 1
        s <- 0.9 * s + x[2] * cos(j * x[1])
        if (s > 12) return(-s * i)
        if (j * x[2] > 2 || j >= i) break
      }
      if (s < -3) break
    }
    s + i * x[2]
  }
  for (n in c(4, 60)) {
    expect_compiles(function(x) density(x, n), c(0.1, 0.3), c(-0.01, 9), c(2, 1), c(0.2, -4))
  }
})

test_that("a while loop may run no times or thousands of times", {
  expect_compiles(function(x) {
    level <- x[1]
    area <- 0
    while (level > 1) {
      area <- area + log(level) * x[2]
      level <- level * 0.99
    }
    area / 100 + level
  }, c(1.2, 0.5), c(0.4, 1), c(3e6, -0.7), gradient = FALSE)
})

test_that("subscripts that break an assumption are compiled again", {
  w <- c(1.5, -0.5, 2, 0.25)
  expect_compiles(function(x) {
    k <- floor(x[1])
    v <- w * x[2]
    v[abs(k) + 1] <- x[2]^2
    sum(v[k], na.rm = TRUE) + sum(w[1:abs(k)], na.rm = TRUE) * x[2] + length(v)
  }, c(2.5, 1), c(0.5, 2), c(-1.5, 2), c(7.5, 3))
})

test_that("a variable's length and kind may depend on the parameters", {
  data <- matrix(sin(1:12), 4)
  expect_compiles(function(x) {
    kept <- NULL
    for (i in 1:20) if (cos(i) > x[1]) kept <- c(kept, i * x[2])
    rows <- data[data[, 1] > x[1], ]
    family <- if (x[2] > 0) "square" else "cube"
    sum(kept) + is.matrix(rows) * sum(rows * x[2]) + switch(family, square = x[2]^2, x[2]^3)
  }, c(0.1, 1), c(0.87, -1), c(2, 1))
})

test_that("names follow values", {
  expect_compiles(function(p) {
    q <- c(sd = exp(p[["log_sd"]]), shift = p["a"], p[grep("^b", names(p))])
    with(as.list(q), shift.a * sd) + q[[names(which.max(q))]]
  }, c(a = 0.1, b1 = 0.5, b2 = -1, log_sd = 0.2), c(0.1, 3, 4, -1))
})

test_that("lists, data frames and factors serve as data", {
  groups <- split(iris$Sepal.Length, rep(1:30, 1:30)[1:150])
  expect_compiles(function(x) {
    total <- sum((iris$Sepal.Width - x[iris$Species])^2)
    for (i in seq_len(nrow(iris))) {
      if (iris$Species[i] == "setosa") total <- total + iris[i, "Petal.Width"] * x[1]
    }
    for (group in groups) total <- total + sum((group - x[2])^2) / length(group)
    total
  }, c(3, 2.5, 3.2))
})

test_that("the apply family stays a loop when it is long", {
  for (n in c(3, 300)) {
    expect_compiles(function(x) {
      pairs <- sapply(1:n, function(i) c(x[1] * i, sin(x[2] + i)))
      rows <- do.call(rbind, lapply(seq_len(n), function(i) x / i))
      sum(pairs[1, ] * pairs[2, ]) + sum(rows[, 2]^2) + sum(mapply(function(a, b) a * b, 1:n, x[1]))
    }, c(0.4, 1.3))
  }
})

test_that("R evaluates what depends on data or on a loop's index alone", {
  expect_compiles(function(x) {
    design <- stats::model.matrix(~ wt + hp, datasets::mtcars)
    total <- sum(design[1, ] * x[1])
    for (i in 1:40) total <- total + besselJ(i / 10, 0) * x[2]
    total
  }, c(1, 2))
})

test_that("try() and tryCatch() catch run-time errors", {
  expect_compiles(function(x) {
    root <- try(chol(matrix(c(1, x, x, 1), 2)), silent = TRUE)
    if (inherits(root, "try-error")) -x^2 else sum(root)
  }, 0.3, 2)
  expect_compiles(function(x) {
    tryCatch(if (x > 1) stop("too large") else log1p(x), error = function(e) -x)
  }, 0.3, 2)
})

test_that("simulators take the draws that R takes", {
  expect_simulates(function(beta = 1.5, n = 50) {
    s <- n - 1
    cases <- 1
    while (cases[length(cases)] > 0) {
      cases[length(cases) + 1] <- rbinom(1, s, 1 - exp(-beta * cases[length(cases)] / n))
      s <- s - cases[length(cases)]
    }
    c(sum(cases), which.max(cases), mean(replicate(20, runif(1) < 0.3)))
  })
})

test_that("a loop's length does not change the size of its program", {
  size <- function(n) {
    density <- function(x) {
      s <- 0
      for (i in 1:n) s <- 0.5 * s + x * i
      s
    }
    length(utils::capture.output(show_compiled(target(density, init = 1))))
  }
  expect_identical(size(1e5), size(100))
})

test_that("a repeat loop that only returns has the value that it returns", {
  beyond <- function(cut) {
    repeat {
      z <- rnorm(1)
      if (z > cut) return(list(value = z, excess = z - cut))
    }
  }
  expect_simulates(function() rowMeans(replicate(4, unlist(beyond(runif(1))))))
})

test_that("particle code is run by blocks only if it works row by row", {
  is_row_wise <- function(f, x = matrix(sin(1:8), 4)) {
    routine <- with_seed(1L, new_routine(f, list(new_input(x, by_row = TRUE)), "f"))
    translate_routine(routine, list())$is_row_wise
  }
  expect_true(is_row_wise(function(x) x + rnorm(length(x))))
  expect_true(is_row_wise(function(x) x + matrix(rnorm(2 * nrow(x)), ncol = 2)))
  expect_true(is_row_wise(function(x) cbind(x[, 2], pmax(x[, 1], runif(nrow(x))))))
  expect_false(is_row_wise(function(x) x - mean(x)))
  expect_false(is_row_wise(function(x) x + rnorm(1)))
  expect_false(is_row_wise(function(x) x * c(1, 2)))
})

test_that("values take attributes, and the shape of a skeleton", {
  expect_compiles(function(x) {
    p <- utils::relist(x, list(a = 0, b = list(m = diag(2), v = c(0, 0))))
    value <- sum(structure(p$b$m, dim = c(1, 4), note = "kept")[1, 2:3]) * p$a + p$b$v[2]
    attr(value, "gradient") <- x
    value
  }, sin(1:7))
})

test_that("a column is not mistaken for a variable of its name", {
  speed <- 0
  expect_compiles(function(x) x * nrow(subset(datasets::cars, speed > 10)), 1)
  expect_obstacle(function(x) nrow(subset(datasets::cars, speed > 10 * length(x))), 1, "on data")
})
