#' Final sizes of a stochastic SIR epidemic
#'
#' Each event of the epidemic is an infection, with probability
#' `beta * S / (beta * S + gamma * population)` when `S` people are susceptible, or else a recovery.
#' It ends when nobody is infectious. `sir_final_size()` simulates it, and `abc_sir()` infers `beta`
#' from one final size with [abc_mcmc()].
#'
#' `sir_final_size(1, ...)` may be called in a simulator of your own.
#'
#' @param n The number of epidemics.
#' @param beta,gamma The rates of infection and of recovery. In `sir_final_size()`, each is one
#'   number or one for each epidemic.
#' @param population The number of people.
#' @param infected The number who are infectious at the start.
#' @param recovered The number who are immune at the start.
#' @param ... For `abc_sir()`, further arguments of [abc_mcmc()]. Otherwise unused.
#' @inheritParams monte_carlo
#' @seealso [sir_events()] for the course of an epidemic, and [dsir_final_size()] for exact chances.
#' @return `sir_final_size()` gives the number of cases in each epidemic. That counts the first
#'   cases, but not those who were immune at the start. `abc_sir()` gives an [ergodic_fit].
#' @examples
#' # Most epidemics either die out at once or reach most people.
#' hist(sir_final_size(10000, beta = 2, seed = 1), breaks = 50)
#'
#' abc_sir(70, seed = 1)
#' abc_sir(70, log_prior = function(beta) dlnorm(beta, 2, 1, log = TRUE), seed = 1)
#' @export
sir_final_size <- function(n, beta, gamma = 1, population = 100, infected = 1, recovered = 0, ...,
                           engine = "auto", seed = NULL, cores = NULL) {
  check_dots_empty(...)
  if (missing(n) || missing(beta)) abort("argument", "`n` or `beta` is missing.\nGive both.")
  n <- check_count(n, "n", min = 0)
  check_result_size(n, "Ask for fewer draws.")
  people <- check_people(population, infected, recovered)
  engine <- check_engine(engine)
  cores <- check_cores(cores)
  check_rates(beta, gamma, n)
  # One epidemic does not repay compiling. A simulator that calls this compiles down to this line.
  if (n == 1 && is.null(seed) && engine == "auto") {
    return(sir_outbreak(
      beta[[1]], gamma[[1]], people$population, people$infected, people$recovered
    ))
  }
  if (n == 0) {
    return(numeric())
  }

  rates <- rbind(as.double(beta), as.double(gamma))
  seed <- resolve_seed(seed)
  with_seed(seed, {
    # The example is an epidemic that ends at once, as a large one would be slow in R.
    args <- c(list(beta = new_input(0), gamma = new_input(1, offset = 1L)), people)
    routine <- new_routine(sir_outbreak, args, "sir_final_size")
    replicate_routine(routine, n, list(), engine, seed, cores, inputs = rates)$values
  })
}

#' @rdname sir_final_size
#' @param observed The number of cases, the first included.
#' @param tolerance A simulated epidemic is near if its size is within this of `observed`.
#' @param log_prior The log prior density of `beta`; by default, exponential with rate 1.
#' @param lower,data As in [abc_mcmc()].
#' @param init Where the chains start. By default, the `beta` whose large outbreaks have the size
#'   observed.
#' @export
abc_sir <- function(observed, population = 100, gamma = 1, tolerance = 10,
                    log_prior = function(beta) stats::dexp(beta, log = TRUE), ..., infected = 1,
                    recovered = 0, init = NULL, lower = 0, data = list()) {
  check_given(observed, "observed", "the number of cases")
  people <- check_people(population, infected, recovered)
  at_risk <- people$population - people$recovered
  observed <- check_count(observed, "observed", people$infected, at_risk)
  gamma <- check_positive(gamma, "gamma")
  # A large outbreak reaches the share z of those at risk for which 1 - z = exp(-R z).
  share <- (observed - 0.5) / at_risk
  init <- init %||% (-log1p(-share) / share * gamma * people$population / at_risk)
  abc_mcmc(
    sir_outbreak, observed, log_prior, init, tolerance, ...,
    lower = lower, data = c(list(gamma = gamma), people, check_data(data))
  )
}

# One epidemic. Who is infected next cannot be predicted, so the loop has no branch on it.
sir_outbreak <- function(beta, gamma, population, infected, recovered) {
  susceptible <- population - infected - recovered
  while (infected > 0) {
    chance <- stats::runif(1)
    is_infection <- chance * (gamma * population) < (1 - chance) * beta * susceptible
    susceptible <- susceptible - is_infection
    infected <- infected + (2 * is_infection - 1)
  }
  population - recovered - susceptible
}

check_people <- function(population, infected, recovered) {
  population <- check_count(population, "population")
  infected <- check_count(infected, "infected", 0, population)
  recovered <- check_count(recovered, "recovered", 0, population - infected)
  list(population = population, infected = infected, recovered = recovered)
}

check_rates <- function(beta, gamma, n) {
  if (!are_rates(beta, n)) abort_rates("beta")
  if (!are_rates(gamma, n)) abort_rates("gamma")
}

are_rates <- function(x, n) {
  is.numeric(x) && (length(x) == 1 || length(x) == n) && all(is.finite(x) & x >= 0)
}

abort_rates <- function(name) {
  abort(
    "argument", code(name), " must be finite and not negative.\n",
    "Give one rate, or one for each epidemic."
  )
}
