#' The course of a stochastic SIR epidemic
#'
#' Simulates the epidemic of [sir_final_size()] in continuous time, event by event. With `S` people
#' susceptible and `I` infectious, infections come at the rate `beta * S * I / population`, and
#' recoveries at the rate `gamma * I`.
#'
#' @param beta,gamma The rates of infection and of recovery: one number, or one for each epidemic.
#' @param ... Unused. Later arguments must be named.
#' @inheritParams sir_final_size
#' @return A data frame of `epidemic`, `time`, and the numbers `susceptible`, `infected` and
#'   `recovered`. Each epidemic has a row for time 0, and one for the moment after each event.
#' @examples
#' events <- sir_events(20, beta = 2, seed = 1)
#' head(events)
#' plot(infected ~ time, events, type = "n")
#' for (one in split(events, ~epidemic)) lines(infected ~ time, one, type = "s")
#' @export
sir_events <- function(n, beta, gamma = 1, population = 100, infected = 1, recovered = 0, ...,
                       engine = "auto", seed = NULL, cores = NULL) {
  check_dots_empty(...)
  if (missing(n) || missing(beta)) abort("argument", "`n` or `beta` is missing.\nGive both.")
  n <- check_count(n, "n")
  people <- check_people(population, infected, recovered)
  check_rates(beta, gamma, n)
  engine <- check_engine(engine)
  cores <- check_cores(cores)
  # Each person is infected at most once, and recovers at most once.
  most <- 2 * (people$population - people$recovered) + 1
  check_result_size(4 * n * most, "Simulate fewer epidemics at a time.")

  rates <- rbind(as.double(beta), as.double(gamma))
  seed <- resolve_seed(seed)
  with_seed(seed, {
    args <- c(list(beta = new_input(0), gamma = new_input(1, offset = 1L)), people, most = most)
    routine <- new_routine(sir_course, args, "sir_events")
    values <- replicate_routine(routine, n, list(), engine, seed, cores, inputs = rates)$values
  })
  rows <- values[seq_len(n)]
  epidemic <- rep.int(seq_len(n), rows)
  events <- sequence(rows, from = 0L)
  cells <- epidemic + n * (events + 1)
  susceptible <- values[cells + n * most]
  infections <- people$population - people$infected - people$recovered - susceptible
  recoveries <- events - infections
  list2DF(list(
    epidemic = epidemic, time = values[cells], susceptible = susceptible,
    infected = people$infected + infections - recoveries, recovered = people$recovered + recoveries
  ))
}

# One epidemic's number of rows, their times, and the number susceptible in each. The last two are
# padded to the length `most`.
sir_course <- function(beta, gamma, population, infected, recovered, most) {
  susceptible <- population - infected - recovered
  times <- numeric(most)
  left <- rep(susceptible, most)
  event <- 1
  while (infected > 0) {
    force <- beta * susceptible / population
    if (force + gamma == 0) break
    times[event + 1] <- times[event] + stats::rexp(1) / (infected * (force + gamma))
    is_infection <- stats::runif(1) * (force + gamma) < force
    susceptible <- susceptible - is_infection
    infected <- infected + (2 * is_infection - 1)
    event <- event + 1
    left[event] <- susceptible
  }
  c(event, times, left)
}
