# A mixture of spherical normals whose integral is exp(2), with the share of draws in each part.
normal_mixture <- function(weights, centres, sds) {
  part <- function(x, k) log(weights[k]) + sum(dnorm(x, centres[k, ], sds[k], log = TRUE))
  list(
    log_density = function(x) {
      parts <- numeric(length(weights))
      for (k in seq_along(weights)) parts[k] <- part(x, k)
      2 + max(parts) + log(sum(exp(parts - max(parts))))
    },
    weights = weights, centres = centres,
    membership = function(x) {
      parts <- vapply(seq_along(weights), function(k) {
        log(weights[k]) + colSums(dnorm(t(x), centres[k, ], sds[k], log = TRUE))
      }, numeric(nrow(x)))
      outer(max.col(parts), seq_along(weights), "==") + 0
    }
  )
}

mixtures <- list(
  normal_mixture(c(0.1, 0.25, 0.65), rbind(c(0, 0), c(14, -9), c(-20, 25)), c(0.1, 1, 3)),
  normal_mixture(
    c(0.5, 0.2, 0.3), rbind(numeric(5), rep(8, 5), c(-12, 9, 0, -7, 4)), c(0.3, 1, 0.8)
  ),
  normal_mixture(c(0.7, 0.3), rbind(rep(-3, 10), seq(-4, 14, by = 2)), c(0.5, 1.5))
)

two_modes <- function(x) log(0.3 * dnorm(x, -10, 0.5) + 0.7 * dnorm(x, 10, 1))

is_negative <- function(x) (x[, 1] < 0) + 0
