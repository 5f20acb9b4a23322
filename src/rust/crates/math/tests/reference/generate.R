# Writes values.txt: one call a line, as the function's name, its arguments and R's result.
# Run from this folder. The grids avoid the few corners where R itself loses digits.

grid <- function(name, f, ...) {
  arguments <- unname(expand.grid(...))
  values <- suppressWarnings(do.call(mapply, c(list(f), arguments)))
  # The shorter form is used where it reads back as the same number.
  show <- function(x) {
    short <- sprintf("%.15g", x)
    ifelse(is.na(x), "NaN", ifelse(as.numeric(short) == x, short, sprintf("%.17g", x)))
  }
  do.call(paste, c(name, lapply(c(arguments, list(values)), show)))
}
on_log_scale <- function(f) {
  function(...) {
    arguments <- list(...)
    last <- length(arguments)
    do.call(f, c(arguments[-last], lower.tail = !arguments[[last]], log.p = TRUE))
  }
}
logged <- function(f) function(...) f(..., log = TRUE)
log_rising <- function(a, n) sum(log(a + (seq_len(n) - 1)))
log_pt <- function(x, df) pt(x, df, log.p = TRUE)

unary <- list(
  Exp = exp, Expm1 = expm1, Log = log, Log1p = log1p, Log2 = log2, Log10 = log10,
  Softplus = function(x) -plogis(-x, log.p = TRUE), Logistic = plogis,
  Log1mExp = function(x) log(-expm1(x)) * (x > -1) + log1p(-exp(min(x, -1))) * (x <= -1),
  Sin = sin, Cos = cos, Tan = tan, Asin = asin, Acos = acos, Atan = atan, Sinh = sinh, Cosh = cosh,
  Tanh = tanh, Asinh = asinh, Acosh = acosh, Atanh = atanh, Gamma = gamma, Lgamma = lgamma,
  Digamma = digamma, Trigamma = trigamma, Pnorm = pnorm,
  LogPnorm = function(x) pnorm(x, log.p = TRUE), Qnorm = qnorm,
  QnormLog = function(x) qnorm(x, log.p = TRUE)
)
x <- c(-Inf, -30.3, -1, -0.4, 0, 1e-20, 0.3, 1, 5.7, 25, 1e10, Inf)
operands <- c(-Inf, -7, -0.5, 0, 1, 3, Inf)
log_p <- c(-Inf, -200, -1.5, -1e-5)
decimals <- c(0.15, 0.25, -2.675, 1250, 1e-7 * pi)

writeLines(con = "values.txt", c(
  unlist(Map(grid, names(unary), unary, list(x))),
  grid("Atan2", atan2, c(-1, 0, 2), c(-3, 0)),
  grid("Pow", `^`, c(operands, NaN), operands),
  grid("Mod", `%%`, operands, c(operands, 0.1)),
  grid("IntDiv", `%/%`, operands, c(operands, 0.1)),
  grid("RoundDigits", round, decimals, c(-2, 0, 1, 2, 9)),
  grid("Signif", signif, decimals, 0:3),
  grid("Lbeta", lbeta, c(0, 1e-8, 2.5, 40, 1e12), c(-1, 0.3, 9, 1e15, Inf)),
  grid("Choose", choose, c(-3, 0.5, 5, 50, 1e6), c(-1, 0, 3, 6, 31)),
  grid("Lchoose", lchoose, c(-3, 0.5, 5, 50, 1e15), c(-1, 0, 3, 6, 31)),
  grid("LogRising", log_rising, c(1e-9, 2.5, 30, 1e15), c(0, 1, 40)),
  grid(
    "LogDgamma", function(x, shape, scale) dgamma(x, shape, scale = scale, log = TRUE),
    c(-1, 0, 0.3, 2e9, Inf), c(-1, 0, 1, 2.5, 1e9), c(0, 2, Inf)
  ),
  grid("LogDbeta", logged(dbeta), c(0, 0.25, 0.5, 2), c(0, 1, 0.4, 1e9, Inf), c(0, 3, 3e9, Inf)),
  grid("LogDpois", logged(dpois), c(0, 3, 1e12), c(-1, 0, 2.5, 1e12, Inf)),
  grid("LogDbinom", logged(dbinom), c(0, 3, 2.5e9), c(0, 3, 1e10), c(0, 0.25, 1, 2)),
  grid(
    "LogDnbinom", function(x, size, mu) dnbinom(x, size, mu = mu, log = TRUE),
    c(0, 3, 1e6), c(-1, 0.5, 1e3, Inf), c(-1, 0, 2.5, 1e6)
  ),
  grid(
    "LogPgamma", on_log_scale(pgamma),
    c(0, 1e-30, 0.8, 4, 160, 1.0001e8, Inf), c(0, 1e-12, 0.5, 3, 150, 1e8), 0:1
  ),
  grid(
    "LogPbeta", on_log_scale(pbeta),
    c(1e-6, 0.4, 0.95), c(1e-9, 0.5, 7, 200), c(1e-4, 3, 45, 300), 0:1
  ),
  grid("LogPbeta", on_log_scale(pbeta), c(-1, 0.3, 0.30001, 2), 3e8, 7e8, 0:1),
  grid("LogPt", log_pt, c(-1e200, -45, -0.1, 0, 2, 42), c(0, 0.6, 4, 1e9, Inf)),
  grid("Qgamma", on_log_scale(qgamma), log_p, c(0.01, 2.5, 1e6), 0:1),
  grid("Qbeta", on_log_scale(qbeta), log_p, c(0.5, 120), c(2, 150), 0:1),
  grid("Qt", function(p, df) qt(p, df, log.p = TRUE), log_p, c(1, 2, 30, Inf)),
  grid("Qpois", on_log_scale(qpois), log_p, c(0, 3, 1e9), 0:1),
  grid("Qbinom", on_log_scale(qbinom), log_p, c(7, 1e6), c(0.3, 1), 0:1),
  grid("Qnbinom", on_log_scale(qnbinom), log_p, c(0.5, 200), 0.2, 0:1)
))
