#' What warm-up does
#'
#' [nuts()], [hmc()], [mala()] and [mh()] choose the tuning values that you leave out during
#' warm-up. The chains pool what they see, and all end with the same values, which then stay fixed
#' while draws are kept. A fit's `tuning` holds them.
#'
#' @section The metric:
#' The `mass`, or a random walk's covariance, gives moves the shape of the target. Samplers with
#' gradients learn it from draws and gradients together, which is exact for a normal target. It
#' takes whichever form promises the cheapest draws on states that were not used to fit it:
#'
#' * *Diagonal*: a vector.
#' * *Dense*: a matrix, for up to 128 dimensions.
#' * *Low-rank*: a diagonal that is corrected in up to 32 directions. It is a list of `scales`,
#'   `left` and `right`, and its inverse is `tcrossprod(diag(scales) + left %*% t(right))`.
#'
#' A random walk learns a dense covariance up to 50 dimensions, and variances beyond.
#'
#' @section Steps:
#' The step size aims at an acceptance rate of 0.8 for [nuts()] and [hmc()], 0.574 for [mala()], and
#' from 0.44 down to 0.234 for [mh()]. The trajectories of [hmc()] vary in length around a quarter
#' turn of the widest direction, and shorten if they often meet a log density of `-Inf`.
#'
#' @section Length:
#' A `warmup` that you give is taken exactly. Otherwise samplers with gradients stop once the metric
#' has settled, and after 1000 iterations at most. The fit's `warmup` says when.
#'
#' @section Poor starts:
#' A chain that stalls where there is next to no mass, judging by its density and its spread,
#' restarts from another chain's position. The fit's `rescues` counts these. A chain in a mode that
#' has mass is left there.
#'
#' Scattered starts and the search for a step size try extreme values. In the first part of warm-up,
#' an error in a compiled function therefore only rejects the point. An error in a function that
#' runs in R always ends the run, so make such a function return `-Inf` where it cannot be computed.
#' @name adaptation
NULL
