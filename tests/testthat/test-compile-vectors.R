test_that("sequences agree with R", {
  expect_results(
    list(seq(x[1], 5), seq(x), seq(x[1] + 3), seq(x[2], x[1], by = 0.25), seq(x[1], x[2], -x[3])),
    list(seq(x[1], x[2], length.out = 30)),
    list(seq(x[1], x[2], length = 1), seq(0, x[1], along.with = x)),
    list(seq(x[1], by = x[2], length.out = 4), seq(to = x[1], by = 2, length.out = 3)),
    list(seq.int(x[1], length.out = 0), seq.int(x[1], x[1], 1), seq(length.out = x[1] + 2)),
    seq(0, 0.3, by = 0.1 * (x[1] > 0))
  )
  expect_results(seq(x[1], x[2], by = 1), fails = TRUE)
})

test_that("parts of vectors agree with R", {
  for (n in c(0, 1, 4, 25)) {
    v <- function(x) setNames(numbers_from(x, n), letters[seq_len(n)])
    expect_results(
      list(head(v(x)), head(v(x), -1), tail(v(x), 2), tail(v(x), -2), head(as.list(x), 2)),
      list(diff(v(x)), diff(v(x), 2), diff(v(x), differences = 2), rev(v(x))),
      list(append(v(x), x), append(v(x), x, 1), replace(x, 2, 5), `length<-`(c(v(x), a = x[1]), 3)),
      list(lengths(list(a = x, b = v(x))), anyNA(v(x))),
      list(anyNA(c(x, NA)), c(na.omit(c(unname(v(x)), NA))))
    )
  }
  expect_results(
    c(isTRUE(x[1] > 0), isTRUE(x > 0), isTRUE(x[1] > NA)),
    c(isFALSE(x[2] > 0), xor(x > 0, c(TRUE, NA, FALSE))),
    c(identical(x, x), identical(x, rev(x)), identical(x, x[-1])),
    c(identical(x, NULL), identical(x, t(x))),
    c(identical(x + NA, x + NA), identical(c(x, NA), c(x, NaN)), identical(c(a = x[1]), x[1])),
    sapply(list(x * (1 + 1e-10), x + 1e-5, x[-1], x + NA), function(y) isTRUE(all.equal(x, y))),
    c(cospi(x), sinpi(x), cospi(round(x) + 0.5) == 0, sinpi(round(x)) == 0)
  )
})

test_that("ordering and matching agree with R, with ties and missing values", {
  for (n in c(1, 5, 40)) {
    for (extra in list(NULL, c(NA, Inf, NaN, NA))) {
      v <- function(x) c(numbers_from(x, n), extra)
      tied <- function(x) round(3 * v(x))
      expect_results(
        list(sort(v(x)), sort(v(x), TRUE), sort(v(x), na.last = TRUE), is.unsorted(v(x))),
        list(order(tied(x)), order(tied(x), decreasing = TRUE), order(tied(x), -v(x))),
        list(rank(tied(x)), rank(tied(x), ties.method = "min")),
        list(rank(tied(x), ties.method = "last")),
        list(match(tied(x), rev(tied(x)))),
        list(match(c(NaN, 1, 9), tied(x), 0), tied(x) %in% c(0:20, NA)),
        list(unique(tied(x)), duplicated(tied(x), fromLast = TRUE), anyDuplicated(tied(x))),
        list(union(tied(x), 1:3), intersect(tied(x), 3:0), setdiff(tied(x), 1:2)),
        list(tabulate(pmin(tied(x), 5)), tabulate(pmin(tied(x), 5), 2), rle(tied(x))$lengths),
        list(findInterval(v(x), -20:20 / 7), findInterval(tied(x), c(-1, 0, 0, 2), TRUE)),
        list(findInterval(tied(x), -1:2, TRUE, left.open = TRUE), findInterval(0:2, sort(v(x))))
      )
    }
  }
  expect_results(sort(x[x > 9]), order(x[x > 9]), match(x, x[x > 9]), rank(c(a = x[1], b = x[2])))
})

test_that("summaries agree with R", {
  for (n in c(1, 2, 7, 40)) {
    v <- function(x) numbers_from(x, n)
    gappy <- function(x) c(NA, v(x))
    m <- function(x) cbind(a = v(x), b = v(rev(x)), c = exp(v(x)))
    expect_results(
      c(range(v(x), 0), range(gappy(x), na.rm = TRUE)),
      c(range(gappy(x)), range(v(x), Inf, finite = TRUE)),
      c(var(v(x)), sd(v(x)), sd(gappy(x)), var(gappy(x), na.rm = TRUE), var(v(x), exp(v(x)))),
      list(var(m(x)), cov(m(x), v(x)), cor(m(x)), cor(v(x), 1:n)),
      unname(cor(m(x), method = "spearman")),
      cor(gappy(x), c(1, exp(v(x))), use = "complete.obs"),
      c(weighted.mean(v(x), 1:n), weighted.mean(gappy(x), 0:n)),
      c(weighted.mean(gappy(x), exp(1:(n + 1) / n), na.rm = TRUE)),
      c(median(v(x)), median(gappy(x)), median(gappy(x), TRUE), mad(v(x)), IQR(v(x))),
      list(quantile(v(x)), quantile(gappy(x), 1 / 3, TRUE), unname(quantile(v(x), plogis(x)))),
      sapply(1:9, function(type) quantile(v(x), c(0, 0.1, 0.25, 0.5, 0.99, 1), type = type))
    )
  }
  expect_results(
    quantile(c(x, Inf, -Inf)), median(x[x > 9]), quantile(x[x > 9]), var(x[x > 9]),
    cor(rep(x[1], 30), 1:30), acf(numbers_from(x, 50), 5, plot = FALSE)$acf
  )
  expect_results(quantile(c(x, NA)), fails = TRUE)
  expect_obstacle(function(x) mad(x, low = TRUE), c(1, 2), "argument that does not compile")
})

test_that("filters and interpolation agree with R", {
  for (n in c(4, 40)) {
    v <- function(x) numbers_from(x, n)
    expect_results(
      list(stats::filter(v(x), x), stats::filter(v(x), x[1:2]), stats::filter(v(x), x, sides = 1)),
      list(stats::filter(v(x), x[1:2], circular = TRUE), stats::filter(replace(v(x), 2, NA), x)),
      list(stats::filter(v(x), x[3], "r"), stats::filter(v(x), x / 3, "recursive", init = 1:3)),
      list(approx(n:1, v(x), c(0, 1, 2.5, n, n + 1, NA)), approx(1:n, v(x), n = 7)),
      list(approx(1:n, sin(1:n), 2 * x, rule = 2)$y),
      list(approx(1:n, v(x), 1:9 / 2, "constant", f = 0.3)$y)
    )
  }
  forcing <- approxfun(c(3, 1, 0), c(5, 2, 4), rule = 2:1)
  expect_results(forcing(c(x, 4 * x[1])))
})

test_that("functions of groups agree with R", {
  for (n in c(6, 60)) {
    v <- function(x) numbers_from(x, n)
    groups <- factor(round(sqrt(1:n * n) / 3), 0:20)
    halves <- rep_len(c("b", "a"), n)
    expect_results(
      list(tapply(v(x), groups, sum), tapply(v(x), list(groups, halves), mean)),
      list(ave(v(x), groups), ave(v(x), halves, FUN = cumsum), ave(v(x))),
      list(split(v(x), halves), sapply(split(v(x), groups), sum))
    )
  }
  expect_obstacle(function(x) sum(tapply(x, x > 0, max)), c(1, 2), "groups")
})

test_that("functions of functions agree with R", {
  step <- function(a, b) sin(a) - b / 2
  each <- Vectorize(function(a, b = 2, c) if (a > 0) a^b else sum(c), c("a", "b"))
  for (n in c(1, 4, 300)) {
    v <- function(x) numbers_from(x, n)
    expect_results(
      c(Reduce(step, v(x)), Reduce(step, v(x), 1)),
      c(Reduce(step, v(x), right = TRUE), Reduce("+", v(x))),
      list(Reduce(step, v(x), accumulate = TRUE), Reduce(step, v(x), 2, TRUE, TRUE)),
      do.call(rbind, Reduce(step, v(x), x, accumulate = TRUE)),
      list(Filter(function(a) a > 0, v(x)), unlist(Map(step, v(x), 2))),
      list(each(v(x), c = x), each(v(x), 3, 1))
    )
  }
  expect_results(Reduce(`%*%`, list(diag(x), matrix_from(x, 3), x)))
})

test_that("subscripts that are data agree with R, whatever runs they come in", {
  y <- sin(1:700)
  patterns <- list(
    rep(1:20, each = 35), rep(1:20, times = rep(c(1, 2, 4, 133), 5)), rep(1:20, 35),
    rep(rep(20:1, each = 5), 7), (1:700)^2 %% 19 + 1
  )
  for (group in patterns) {
    expect_compiles(function(x) sum(cos(x[group] * y - x[21 - group])), cos(1:20))
  }
})

test_that("a loop over groups finds the rows that R does", {
  y <- sin(1:90)
  group <- (1:90)^2 %% 23 - 2
  site <- factor(letters[group + 3])
  expect_compiles(function(x) {
    fitted <- x[1] * y
    for (j in -4:25) fitted[j == group] <- fitted[group == j] * j + sum(which(group == j + 1))
    for (name in letters) fitted[1] <- fitted[1] + sum(y[site == name]) * sin(fitted[1] / 100)
    sum(sin(fitted)) + sum(y[group == floor(x[2])]) + sum(y[group == length(y[y < x[1]])])
  }, c(0.5, 2.5), c(-0.9, 100.5), c(-0.8, -50.5))
  group[5] <- NA
  expect_compiles(function(x) {
    total <- 0
    for (j in 1:20) total <- total + x * j * length(y[group == j])
    total
  }, 1)
})
