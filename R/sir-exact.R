#' The exact distribution of an SIR epidemic's final size
#'
#' The chance that the epidemic of [sir_final_size()] ends with `x` cases. It is the likelihood that
#' ABC does without, so it shows how far ABC is from the exact posterior.
#'
#' Time grows as the square of the largest `x`, which may be at most 50,000. Chances below 1e-290
#' come out as zero.
#'
#' @param x Numbers of cases, the first ones included.
#' @param beta,gamma The rates of infection and of recovery. They and `x` are recycled to the
#'   longest.
#' @param log Whether to give the log of the chance.
#' @inheritParams sir_final_size
#' @return A vector of chances.
#' @examples
#' plot(dsir_final_size(1:100, beta = 2), type = "h", xlab = "cases", ylab = "chance")
#'
#' # The exact posterior after 70 cases, over ABC's draws with a tolerance of 10.
#' beta <- seq(0.01, 5, by = 0.01)
#' exact <- proportions(dexp(beta) * dsir_final_size(70, beta)) / 0.01
#' hist(as.matrix(abc_sir(70, seed = 1)), freq = FALSE, ylim = range(exact), main = "")
#' lines(beta, exact)
#' @export
dsir_final_size <- function(x, beta, gamma = 1, population = 100, infected = 1, recovered = 0,
                            log = FALSE) {
  if (missing(x) || missing(beta)) abort("argument", "`x` or `beta` is missing.\nGive both.")
  if (!is_numbers(x)) abort_argument("x", "numbers of cases", x)
  people <- check_people(population, infected, recovered)
  check_rates(beta, 0, length(beta))
  check_rates(0, gamma, length(gamma))
  sizes <- lengths(list(x, beta, gamma))
  recycled <- function(values) rep_len(as.double(values), max(sizes) * all(sizes > 0L))
  x <- recycled(x)
  beta <- recycled(beta)
  gamma <- recycled(gamma)

  possible <- which(x == trunc(x) & x >= 0 & x <= people$population - people$recovered)
  check_count(max(x[possible], 0), "max(x)", 0, 50000)
  possible <- possible[order(beta[possible], gamma[possible])]
  chances <- replace(numeric(length(x)), is.na(x), NA)
  chances[possible] <- unwrap(
    rust_final_size_chances(x[possible], beta[possible], gamma[possible], people)
  )
  if (check_flag(log, "log")) base::log(chances) else chances
}
