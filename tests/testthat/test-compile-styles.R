cases <- withr::with_preserve_seed(source(test_path("fixtures", "styles.R"), local = TRUE)$value)

for (name in names(cases)) {
  test_that(paste("a model in someone else's style compiles:", name), {
    case <- cases[[name]]
    if (!is.null(case$simulate)) {
      return(expect_simulates(case$simulate, seeds = 1:3))
    }
    in_r <- function(flat) {
      at <- if (is.list(case$init)) utils::relist(flat, case$init) else list(flat)
      as.numeric(do.call(case$log_density, c(at, case$data)))
    }
    point <- 0.97 * unlist(case$init) + 0.01
    for (engine in compiled_engines()) {
      model <- target(case$log_density, case$init, data = as.list(case$data), engine = engine)
      got <- as.function(model)(unname(point), gradient = TRUE)
      expect_equal(c(got), in_r(point), tolerance = 1e-10)
      direction <- cos(seq_along(point))
      slope <- numDeriv::grad(function(step) in_r(point + step * direction), 0)
      expect_equal(sum(attr(got, "gradient") * direction), slope, tolerance = 1e-6)
    }
  })
}
