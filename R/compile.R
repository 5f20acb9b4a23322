compile_routine <- function(routine, engine, gradient = FALSE) {
  list(obstacle = "This build has no compiler.")
}
