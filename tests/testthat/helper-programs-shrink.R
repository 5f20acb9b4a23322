# Makes a failing random program small enough to read.

# The smallest variant found that fails in the same way.
shrink_program <- function(program, seconds = 10) {
  way <- function(result) paste(result$status, sub("[:@].*", "", result$detail))
  original <- way(check_program(program))
  deadline <- Sys.time() + seconds
  start <- 1L
  repeat {
    variants <- simpler_forms(program$body)
    # Going on from the last success saves trying again what has just failed.
    order <- order(seq_along(variants) < start)
    found <- Find(x = order, function(at) {
      program$body <- variants[[at]]
      Sys.time() < deadline && way(check_program(program)) == original
    })
    if (is.null(found)) {
      return(program)
    }
    program$body <- variants[[found]]
    start <- found
  }
}

# Every expression that one simplification makes of this one, the boldest first.
simpler_forms <- function(expr) {
  if (!is.call(expr)) {
    return(list())
  }
  head <- deparse(expr[[1L]])[1L]
  places <- Filter(function(at) !identical(expr[[at]], substitute()), seq_along(expr)[-1L])
  own <- switch(head,
    "{" = c(lapply(places, function(at) expr[-at]), if (length(expr) == 2L) list(expr[[2L]])),
    "function" = ,
    "<-" = ,
    "<<-" = list(),
    c(as.list(expr)[places], 1)
  )
  # A loop must keep the statements that end it.
  is_kept <- function(part) head %in% c("while", "repeat") || !is.call(part)
  inner <- lapply(if (head == "function") 3L else places, function(at) {
    if (is_kept(expr[[at]])) {
      return(simpler_bodies(expr, at))
    }
    lapply(simpler_forms(expr[[at]]), function(form) `[<-`(expr, at, list(form)))
  })
  c(own, unlist(inner, recursive = FALSE))
}

# Of a `while` or `repeat` loop, only the blocks within its body are simplified.
simpler_bodies <- function(loop, at) {
  is_block <- function(part) is.call(part) && identical(part[[1L]], quote(`{`))
  body <- loop[[at]]
  blocks <- if (is_block(body)) which(vapply(as.list(body), is_block, NA))
  forms <- lapply(blocks, function(block) {
    bodies <- lapply(simpler_forms(body[[block]]), function(form) `[<-`(body, block, list(form)))
    lapply(bodies, function(simpler) `[[<-`(loop, at, simpler))
  })
  unlist(forms, recursive = FALSE)
}

describe_program <- function(program) {
  result <- check_program(program)
  points <- program$points[vapply(paste("point", 1:4), grepl, NA, result$detail)]
  paste(collapse = "\n", c(
    sprintf(
      "Seed %d (%s%s, n = %d, m = %d): %s", program$seed, program$kind,
      if (program$is_general) ", general" else "", program$n, program$m, result$detail
    ),
    deparse(program$body, width.cutoff = 100L),
    if (length(points)) paste("x =", toString(signif(points[[1L]][[1L]], 3L), width = 100L))
  ))
}
