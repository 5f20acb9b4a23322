#' A logistic regression whose coefficient drifts
#'
#' Simulated data for [particle_filter()]. At each time `y` is 1 with probability
#' `plogis(x * beta)`, and `beta` is a random walk from 3 whose steps have variance 0.05.
#'
#' With that variance, and a normal prior of mean 0 and standard deviation 4 for the coefficient at
#' time 0, the exact log likelihood is -256.8686.
#'
#' @format A data frame with a row for each of 500 times:
#' \describe{
#'   \item{x}{The covariate, uniform on (0, 1).}
#'   \item{beta}{The true coefficient, which a filter tries to recover.}
#'   \item{y}{The outcome, 0 or 1.}
#' }
#' @source Simulated by `data-raw/dynamic_logit.R` in the package's repository.
#' @examples
#' plot(dynamic_logit$beta, type = "l", xlab = "time", ylab = "beta")
#' @docType data
#' @keywords datasets
#' @usage dynamic_logit
#' @name dynamic_logit
NULL
