labelled <- function(m) {
  `dimnames<-`(m, list(paste0("r", seq_len(nrow(m))), paste0("c", seq_len(ncol(m)))))
}

test_that("products agree with R in each of their forms", {
  shapes <- list(
    c(2, 2, 2), c(4, 3, 40), c(50, 3, 1), c(50, 3, 4), c(20, 30, 5), c(3, 50, 2), c(1, 20, 30),
    c(30, 70, 1), c(70, 75, 1), c(67, 70, 3), c(3, 0, 2)
  )
  for (shape in shapes) {
    n <- shape[1]
    p <- shape[2]
    m <- shape[3]
    fixed <- matrix_from(1:3, n, p)
    expect_results(
      list(matrix_from(x, n, p) %*% matrix_from(x^2, p, m), fixed %*% matrix_from(x, p, m)),
      list(crossprod(matrix_from(x, p, n), matrix_from(x^2, p, m)), tcrossprod(fixed * x[1]))
    )
  }
  expect_results(labelled(matrix_from(x, 2, 3)) %*% x, crossprod(labelled(matrix_from(x, 20, 2))))
})

test_that("a long transpose serves wherever a matrix does", {
  turned <- function(x) t(matrix_from(x, 20, 3))
  expect_results(
    list(t(matrix_from(x, 3) %*% turned(x)), turned(x) %*% t(turned(x)), diag(turned(x))),
    list(t(matrix(turned(x), 6)), solve(t(matrix_from(x, 7))), chol(t(covariance_from(x, 14)))),
    {
      m <- matrix_from(x, 5)
      old <- t(m)
      for (k in 1:20) {
        new <- t(m)
        m <- sin(m + old %*% new / 9)
        if (k * x[1] > 9) old <- new
      }
      list(t(old), t(new))
    }
  )
})

test_that("a vector is a row or a column as in R", {
  shapes <- list(1, 2, 3, c(1, 1), c(1, 2), c(2, 1), c(2, 2), c(3, 2))
  shaped <- function(x, shape) {
    if (length(shape) == 1L) numbers_from(x, shape) else matrix_from(x, shape[1], shape[2])
  }
  for (multiply in list(`%*%`, crossprod, tcrossprod)) {
    each_with <- function(x, left) {
      sapply(shapes, function(right) {
        tryCatch(fingerprint(multiply(shaped(x, left), shaped(x, right))), error = function(e) 0)
      })
    }
    expect_results(lapply(shapes, each_with, x = x))
  }
})

test_that("dimensions may be known only at run time", {
  tall <- function(x) matrix_from(x, 20, 3)[numbers_from(1:3, 20) < x[1], , drop = FALSE]
  expect_results(
    tall(x) %*% x, crossprod(tall(x)), tcrossprod(tall(x)), t(tall(x)), rowSums(tall(x)),
    colMeans(tall(x)), cbind(tall(x), 1), rbind(tall(x), x[1:3]), apply(tall(x), 1, max),
    chol(tcrossprod(tall(x)) + diag(nrow(tall(x)))),
    solve(tcrossprod(tall(x)) + diag(nrow(tall(x))), tall(x)),
    mvtnorm::dmvnorm(tall(x), x, covariance_from(x, 3), log = TRUE),
    at = list(c(-0.2, 1, 2))
  )
})

test_that("matrices are rearranged as in R", {
  for (n in c(3, 19)) {
    m <- function(x) labelled(matrix_from(x, n, 4))
    v <- function(x) setNames(numbers_from(x, n), letters[seq_len(n)])
    expect_results(
      list(t(m(x)), t(v(x)), aperm(m(x)), aperm(array(m(x), c(n, 2, 2)), c(3, 1, 2))),
      list(row(m(x)), col(m(x)), m(x)[lower.tri(m(x))], m(x)[upper.tri(m(x), TRUE)]),
      list(diag(m(x)), diag(v(x)), diag(diag(v(x)))),
      list(diag(x[1], n), diag(v(x), n, 2), diag(x[1] + n)),
      list(`diag<-`(m(x), x[1]), `diag<-`(diag(n), v(x))),
      list(cbind(v(x), 1, m(x)), cbind(a = v(x), NULL, b = x[1]), cbind(x), cbind(m(x), numeric())),
      list(rbind(v(x), k = 2), rbind(m(x), x[1], m(x), m(x)), rbind(x, t(x), 1:3)),
      list(rowSums(m(x)), colSums(m(x)), rowMeans(m(x)), colMeans(m(x) > 0)),
      list(rowMeans(replace(m(x), 2, NA), na.rm = TRUE), colSums(replace(m(x), 2, NA))),
      list(rowSums(array(m(x), c(n, 2, 2)), dims = 2), colSums(array(m(x), c(n, 2, 2)))),
      list(as.matrix(v(x)), nrow(m(x)), NCOL(x), NROW(x), head(m(x), 2), tail(unname(m(x)), -1)),
      list(as.data.frame(m(x))$c2, rowSums(data.frame(a = unname(v(x)), b = 2)), diff(m(x)))
    )
  }
  expect_results(
    do.call(cbind, lapply(1:2, function(k) matrix_from(x * k, 3, 20))),
    {
      rows <- NULL
      for (k in 1:30) rows <- rbind(rows, sin(x * k))
      rows
    }
  )
  expect_results(cbind(diag(x), diag(2)), `diag<-`(diag(x), 1:2), rowSums(x), fails = TRUE)
})

test_that("factors, systems and determinants agree with R", {
  for (n in c(1, 2, 4, 7, 21)) {
    s <- function(x) labelled(covariance_from(x, n))
    a <- function(x) labelled(matrix_from(x, n))
    b <- function(x) labelled(matrix_from(rev(x), n, 3))
    expect_results(
      list(chol(s(x)), chol2inv(chol(s(x)))),
      list(backsolve(s(x), b(x)), backsolve(s(x), b(x)[, 1], transpose = TRUE)),
      list(forwardsolve(s(x), b(x)), backsolve(s(x), b(x), k = 1), backsolve(s(1:3), b(x))),
      list(solve(a(x)), solve(s(x), b(x)), solve(a(x), b(x)[, 2])),
      list(det(a(x) / 2), determinant(a(x))$modulus, determinant(a(x), FALSE)$sign),
      at = list(c(-0.3, 2, 1))
    )
  }
})

test_that("singular matrices fail as in R", {
  for (n in c(3, 14)) {
    dependent <- function(x) {
      m <- matrix_from(x, n)
      m[n, ] <- m[1, ]
      m
    }
    graded <- function(x, smallest) covariance_from(x, n) * c(smallest, rep(1, n - 1))
    expect_results(
      solve(dependent(x)), solve(graded(x, 1e-19), numbers_from(x, n)),
      solve(graded(x, 1e-12))[, 2],
      chol(covariance_from(x, n) - 3 * diag(n)), backsolve(graded(x, 0), numbers_from(x, n)),
      fails = TRUE
    )
    if (refuses_nan(solve)) expect_results(solve(graded(x, NaN)), fails = TRUE)
    if (refuses_nan(chol)) expect_results(chol(graded(x, NaN)), fails = TRUE)
    expect_results(det(graded(x, 0)), determinant(graded(x, 0))$modulus)
  }
})

test_that("functions of rows, columns and pairs agree with R", {
  for (n in c(3, 19)) {
    m <- function(x) labelled(matrix_from(x, n, 4))
    v <- function(x) numbers_from(x, n)
    cube <- function(x) array(m(x), c(n, 2, 2), list(NULL, c("a", "b"), c("c", "d")))
    groups <- rep_len(c("b", "a", "b"), n)
    expect_results(
      list(outer(v(x), c(a = 1, b = 2)), x %o% m(x), outer(v(x), x, "-")),
      outer(1:n, 1:n, function(i, j, power) x[1] * abs(i - j)^power, power = 2),
      list(kronecker(m(x), diag(2)), x %x% m(x), kronecker(x, x, "+")),
      list(sweep(m(x), 1, v(x)), sweep(m(x), 2, 1:4, "/"), sweep(cube(x), 2, x[1:2], "*")),
      list(scale(m(x)), scale(v(x), scale = FALSE), scale(m(x), FALSE, 1:4)),
      list(apply(m(x), 1, max), apply(m(x), 2, cumsum), apply(m(x), 1, function(r) r["c2"])),
      list(apply(cube(x), c(3, 1), sum)),
      list(apply(cube(x), 2, function(s) s[, "d"]), apply(m(x), 1:2, exp)),
      list(rowsum(v(x), groups), rowsum(m(x), groups, reorder = FALSE)),
      list(prop.table(exp(v(x))), proportions(exp(m(x)), 1), prop.table(exp(m(x)), 2)),
      list(max.col(m(x), "first"), max.col(m(x) > 0, "last")),
      list(max.col(replace(m(x), 1, NA), "first")),
      c(norm(m(x)), norm(m(x), "I"), norm(m(x), "F"), norm(m(x), "m"), norm(v(x), "2")),
      list(toeplitz(v(x)), embed(v(x), 2), cov2cor(covariance_from(x, n))),
      list(as.matrix(dist(unname(m(x)))), as.numeric(dist(v(x), "manhattan"))),
      mahalanobis(m(x), 1:4, covariance_from(x, 4))
    )
  }
  expect_obstacle(function(x) max.col(t(x)), 1:2, "ties at random")
})

test_that("large Cholesky factors have R's values and slopes, in loops and branches too", {
  for (n in c(13, 16, 19, 32)) {
    gaps <- as.matrix(dist(sqrt(seq_len(n))))
    weights <- matrix(sin(seq_len(n^2)), n)
    # The lower triangle is not read.
    covariance <- function(x) x[1] * exp(-gaps / x[2]) + diag(x[3], n) + x[1] * lower.tri(gaps)
    expect_compiles(function(x) sum(weights * chol(covariance(x))), c(1, 2, 0.5))
  }
  expect_compiles(function(x) {
    s <- covariance(x)
    for (i in 1:20) if (sin(i * x[2]) > 0) s <- chol(s + diag(n))
    sum(weights * s)
  }, c(1, 2, 0.5))
  expect_compiles(function(x) {
    total <- 0
    for (i in 1:20) total <- total + sum(chol(covariance(x)[1:i, 1:i] / i)[, i])
    total
  }, c(1, 2, 0.5))
  expect_compiles(function(x) {
    density <- mvtnorm::dmvnorm(weights[, 1], sigma = x[1] * exp(-gaps), log = TRUE)
    max(density, x[1] - 1000)
  }, 1, -1)
})

test_that("large systems and determinants have R's values and slopes", {
  for (n in c(8, 13, 26)) {
    base <- matrix(sin(seq_len(n^2)^2), n)
    sides <- matrix(cos(seq_len(n * 19)), n)
    expect_compiles(function(x) {
      a <- base * x[1] + cos(x[2] * base)
      root <- chol(crossprod(a) + diag(n))
      sum(sides * solve(a, sides * x[2])) + sum(base * solve(a)) + determinant(a)$modulus +
        sum(sides * backsolve(root, sides)) + sign(det(a)) +
        sum(mvtnorm::dmvnorm(t(sides), rep(x[1], n), crossprod(root), log = TRUE))
    }, c(3, 0.5))
  }
})

test_that("a loop along the rows of wide data agrees with R", {
  wide <- matrix(sin(1:2100), 30)
  expect_compiles(function(x) {
    total <- 0
    for (i in 2:30) total <- total + tanh(sum(wide[i, ] * x) - sum(wide[i - 1, -1] * x[-70]))
    total
  }, cos(1:70) / 5)
})

test_that("a tall matrix that is written, mapped and read in different shapes agrees with R", {
  n <- 150
  y <- 3 * sin(seq_len(n))
  design <- cbind(1, cos(seq_len(n)), y / 4)
  shares <- function(m) {
    odds <- exp(outer(y, m) - rep(m^2 / 2, each = n))
    odds / rowSums(odds)
  }
  models <- list(
    function(m) sum(colSums(shares(m) * design) * 1:3),
    function(m) sum(log(sapply(m, function(centre) dnorm(y, centre)) %*% c(0.2, 0.3, 0.5))),
    function(m) max(sweep(design, 2, m)^2) + sum(sqrt(rowSums(sweep(design, 2, m)^2))),
    # Reads that straddle columns, or halves of them, and a recurrence across them.
    function(m) sum(shares(m)[100:249] * y) + sum(shares(m)[, 2]),
    function(m) sum(matrix(exp(cbind(y * m[1], y * m[2], y, y * m[3]) / 9), 2 * n)[, 2]^2),
    function(m) sum(cumsum(shares(m) * design)[n + seq_len(n)]),
    function(m) {
      both <- outer(y, m)
      for (k in 1:5) both <- sin(both) + rowSums(both) / k
      if (any(both > 1e3)) stop("too large") else sum(both)
    }
  )
  for (model in models) expect_compiles(model, c(-1, 0.2, 0.8), c(0.3, -2, 0.1))
  expect_simulates(function() rowSums(exp(outer(y, runif(3))) * rnorm(3 * n)), seeds = 1:2)
})
