# R's distributions, with grids of arguments that reach their edges.

reals <- c(NA, -Inf, -1e200, -45, -1.3, 0, 1e-200, 0.4, 1, 7.5, 800, 1e200, Inf)
counts <- c(NA, -Inf, -1, 0, 1, 2.5, 3, 3 + 1e-9, 12, 400, 3e9, Inf)
places <- c(NA, -Inf, -1.3, 0, 30, Inf)
scales <- c(NaN, -1, 0, 1e-120, 0.3, 1, 40, Inf)
shapes <- c(NA, -1, 0, 1e-8, 0.5, 1, 2, 7.5, 3e9, Inf)
chances <- c(NA, -0.1, 0, 1e-20, 0.3, 1, 1.1)
sizes <- c(NA, -1, 0, 1, 2.5, 12, 1e10)

# `usual` holds an ordinary value of the first argument and of each parameter. `unless` picks the
# corners of the grid where R is no oracle: it loses digits, hangs, or misses a limit.
new_family <- function(suffix, x, usual, ..., forms = c("d", "p", "q"), unless = ~FALSE) {
  list(name = suffix, x = x, usual = usual, grids = list(...), forms = forms, unless = unless[[2L]])
}

continuous_families <- list(
  new_family("norm", reals, c(0.4, -1, 2), mean = places, sd = scales),
  new_family(
    "lnorm", reals, c(0.4, -1, 2), meanlog = places, sdlog = scales,
    unless = ~ form == "d" & sdlog %in% c(0, Inf) & (is.infinite(meanlog) | x == Inf)
  ),
  new_family("exp", reals, c(0.4, 2), rate = scales),
  new_family(
    "gamma", c(reals, 3e9), c(0.4, 1.5, 2), shape = shapes, rate = scales,
    unless = ~ form == "p" & shape == Inf | x == 1e-200 & rate == 1e-120 |
      form == "q" & shape == 1e-8 & rate == 0
  ),
  new_family(
    "gamma", c(reals, 3e9), c(0.4, 1.5, 2), shape = shapes, scale = scales,
    unless = ~ form == "p" & shape == Inf | form == "q" & shape == 1e-8 & scale == Inf
  ),
  new_family("chisq", c(reals, 3e9), c(0.4, 3), df = shapes, unless = ~ form == "p" & df == Inf),
  new_family(
    "weibull", reals[!reals %in% c(1e-200, 1e200)], c(0.4, 1.5, 2),
    shape = c(NA, -1, 0, 1e-8, 0.5, 1, 7.5), scale = c(NaN, -1, 0, 1e-20, 0.3, 40)
  ),
  new_family("unif", reals, c(0.4, -1, 2), min = places, max = places),
  new_family(
    "beta", c(reals, 0.5), c(0.4, 1.5, 2), shape1 = shapes, shape2 = shapes,
    unless = ~ form == "p" & x >= 1 & (shape2 == 0 | shape1 == Inf) |
      form == "p" & x <= 0 & (shape1 == 0 | shape2 == Inf) |
      form == "q" & shape1 + shape2 < 1e-7
  ),
  new_family(
    "f", reals, c(0.4, 3, 7), df1 = c(NA, 0, 0.5, 2, 7.5, 1e5, Inf),
    df2 = c(NA, -1, 1, 7.5, 1e5, Inf),
    unless = ~ form == "d" & x %in% c(1e-200, Inf) | form == "p" & x == 800 & df2 == 1e5 |
      form == "q" & (x %in% c(1e-30, -200, -1e-9) | df1 == 0.5)
  ),
  new_family("t", reals, c(0.4, 3), df = shapes, unless = ~ form == "q" & df > 0 & df < 1),
  new_family("cauchy", reals, c(0.4, -1, 2), location = places, scale = scales),
  new_family("logis", reals, c(0.4, -1, 2), location = places, scale = scales)
)

discrete_families <- list(
  new_family("binom", counts, c(3, 12, 0.3), size = sizes, prob = chances),
  new_family("pois", counts, c(3, 2.5), lambda = shapes),
  new_family("geom", counts, c(3, 0.3), prob = chances),
  new_family(
    "nbinom", counts, c(3, 1.5, 0.3), size = shapes, prob = chances,
    unless = ~ size == Inf | form == "q" & (size == 0 | prob %in% c(1e-20, 1))
  ),
  new_family(
    "nbinom", counts, c(3, 1.5, 4), size = c(NA, -1, 0, 1e-8, 0.5, 7.5, 2e4, Inf), mu = shapes,
    unless = ~ size == 0 & mu == 0 | form == "q" & (size < 0.1 | mu %in% c(0, 3e9, Inf))
  ),
  new_family(
    "hyper", counts, c(3, 12, 9, 7), m = sizes, n = sizes, k = sizes, forms = "d",
    unless = ~ k == 1e10 & m + n < 2e10
  )
)

# Each of a family's functions in each tail and scale: its `call` on the variables `x` and those
# named as the parameters, the `grid` of their values, and `usual` ones.
family_variants <- function(family) {
  parameters <- sapply(names(family$grids), as.name)
  variant <- function(form, flags) {
    x <- family$x
    usual <- stats::setNames(family$usual, c("x", names(parameters)))
    if (form == "q") {
      x <- c(NA, -0.1, 0, 1e-30, 0.02, 0.5, 0.85, 1, 1.1)
      if (flags$log.p) x <- c(NA, -Inf, -200, -1.5, -1e-9, 0, 0.1)
      usual[["x"]] <- if (flags$log.p) -1.5 else 0.3
    }
    grid <- expand.grid(c(list(x = x), family$grids))
    is_left_out <- eval(family$unless, c(grid, form = form)) %in% TRUE
    call <- as.call(c(as.name(paste0(form, family$name)), quote(x), parameters, flags))
    list(form = form, call = call, grid = grid[!is_left_out, ], usual = usual)
  }
  tails <- expand.grid(lower.tail = c(TRUE, FALSE), log.p = c(FALSE, TRUE))
  unlist(recursive = FALSE, lapply(family$forms, function(form) {
    flags <- if (form == "d") data.frame(log = c(FALSE, TRUE)) else tails
    lapply(seq_len(nrow(flags)), function(row) variant(form, as.list(flags[row, , drop = FALSE])))
  }))
}

# The call as a compiled function of the variables in `inputs`, with those in `data` fixed. Nothing
# compares it with R first, so that a test sees every disagreement.
compile_call <- function(call, inputs, data = list(), engine = compiled_engines()[1L]) {
  arguments <- stats::setNames(rep(list(NULL), length(inputs)), names(inputs))
  fn <- as.function(c(arguments, call), list2env(as.list(data), parent = globalenv()))
  offsets <- cumsum(c(0L, lengths(inputs)))[seq_along(inputs)]
  args <- Map(function(example, offset) new_input(example, offset = offset), inputs, offsets)
  routine <- suppressWarnings(new_routine(fn, args, "f"))
  compiled <- translate_routine(routine, list(native = engine == "native", general = TRUE))
  if (!is.null(compiled$obstacle)) stop(describe_obstacle(compiled$obstacle))
  function(values) {
    try_compiled(compiled, routine, list(as.double(unlist(values, use.names = FALSE))))$output
  }
}

# The variant's values on its grid, with the arguments held in each way that changes the code.
compiled_values <- function(variant) {
  grid <- variant$grid
  one <- compile_call(variant$call, as.list(variant$usual))
  list(
    scalars = apply(as.matrix(grid), 1L, one),
    vectors = compile_call(variant$call, grid)(grid),
    interpreted = compile_call(variant$call, grid, engine = "interpreter")(grid),
    fixed_x = compile_call(variant$call, grid[-1L], grid[1L])(grid[-1L]),
    fixed_parameters = compile_call(variant$call, grid[1L], grid[-1L])(grid[1L])
  )
}

expect_matches_r <- function(variant) {
  want <- suppressWarnings(eval(variant$call, variant$grid))
  # A log density is a sum of terms, so near 0 only its absolute error is small.
  tolerance <- 1e-9 * abs(want) + if (isTRUE(variant$call[["log"]])) 1e-10 else 1e-300
  values <- compiled_values(variant)
  for (way in names(values)) {
    got <- values[[way]]
    is_close <- is.finite(want) & abs(got - want) <= tolerance
    agrees <- is.na(got) & is.na(want) | got == want | is_close
    wrong <- utils::head(cbind(variant$grid, want, got)[!agrees %in% TRUE, ])
    testthat::expect(nrow(wrong) == 0L, c(
      paste(one_line(variant$call), "differs from R as", way), utils::capture.output(wrong)
    ))
  }
}
