# Seeded random R programs, built from the rules in grammar/. See grammar/README.md.

program_topics <- c(
  "loops", "loops", "loops", "indexing", "indexing", "numbers", "statistics", "names", "lists",
  "functions", "errors", "arrays", "algebra", "distributions", "series", "series"
)

# The variables whose final values make up a program's result.
program_outputs <- c(
  s1 = "digest", s2 = "digest", s3 = "digest", k1 = "digest", flag = "digest", v1 = "digest",
  v2 = "digest", u1 = "digest", w1 = "digest", w2 = "digest", tagged = "digest",
  m1 = "digest_array", q1 = "digest_array", cube = "digest", box = "unlist", items = "unlist",
  thing = "unlist"
)

program_cache <- new.env()

cached <- function(key, value) {
  if (is.null(program_cache[[key]])) program_cache[[key]] <- value
  program_cache[[key]]
}

# A file's rules, as a list of expressions for each section.
read_grammar <- function(topic) {
  cached(topic, {
    lines <- readLines(testthat::test_path("grammar", paste0(topic, ".txt")))
    is_header <- startsWith(lines, "[")
    section <- c(NA, gsub("[][]", "", lines[is_header]))[cumsum(is_header) + 1L]
    texts <- split(lines[!is_header], section[!is_header])
    lapply(texts, function(text) as.list(str2expression(text)))
  })
}

pick <- function(choices) choices[[ceiling(stats::runif(1L) * length(choices))]]

chance <- function(probability) stats::runif(1L) < probability

# A `kind` of program, its sizes, its `body`, and the `points` to try it at. It sets R's seed.
random_program <- function(seed) {
  set.seed(seed)
  kind <- pick(c("density", "density", "density", "values", "values", "simulator", "particles"))
  topics <- replicate(pick(c(1L, 2L, 2L, 3L)), pick(program_topics))
  if (kind == "simulator") topics <- c(topics, "draws")
  if (kind == "particles") topics <- c(if (chance(0.4)) topics[1L], "particles", "particles")
  is_long <- chance(if ("series" %in% topics) 0.6 else 0.03)
  sizes <- if (is_long) c(41, 41, 64, 67, 67, 131, 530) else c(2, 3, 3, 4, 5, 16, 17, 20, 33)
  n <- as.integer(pick(sizes))
  program <- list(
    seed = seed, kind = kind, topics = topics, n = n, m = pick(c(2L, 2L, 3L, 5L)),
    is_sized = kind != "particles" && chance(0.85), is_general = chance(0.15)
  )
  program$body <- random_body(program)
  program$points <- random_points(program)
  program
}

random_body <- function(program) {
  # R must run each program in milliseconds, and the rules for series are loops themselves.
  deepest <- 3L - findInterval(program$n, c(6L, 21L)) - ("series" %in% program$topics)
  place <- list(
    grammars = lapply(c("core", program$topics), read_grammar), counters = new.env(),
    depth = pick(c(1L, 2L, 2L, 3L)), nesting = min(pick(1:3), deepest),
    in_loop = FALSE, is_apart = FALSE,
    exits = if (program$kind == "density") list(quote(return(.S)))
  )
  statements <- replicate(pick(1:3), fill_hole("DO", place), simplify = FALSE)
  last <- fill_hole(if (program$kind == "particles") pick(c("V", "V", "M")) else "S", place)
  statements <- c(statements, random_result(program, statements, last))
  as.call(c(as.name("{"), random_prologue(program, statements), statements))
}

# The last statement, which shows what the others did.
random_result <- function(program, statements, last) {
  used <- intersect(names(program_outputs), unlist(lapply(statements, assigned_names)))
  if (program$kind == "particles") {
    terms <- lapply(grep("^[sv]", used, value = TRUE), as.name)
    return(Reduce(function(sum, term) call("+", sum, term), terms, last))
  }
  shown <- lapply(used, function(name) {
    view <- program_outputs[[name]]
    is_fixed <- startsWith(name, "s") || startsWith(name, "v") && program$is_sized
    if (view == "unlist") {
      call("digest", call(view, as.name(name)))
    } else if (is_fixed && chance(0.6)) {
      if (program$kind == "density") call("sum", as.name(name)) else as.name(name)
    } else {
      call(view, as.name(name))
    }
  })
  as.call(c(as.name(if (program$kind == "density") "sum" else pick(c("c", "list"))), last, shown))
}

assigned_names <- function(expr) {
  if (!is.call(expr)) {
    return(NULL)
  }
  is_assignment <- identical(expr[[1L]], quote(`<-`)) || identical(expr[[1L]], quote(`<<-`))
  c(if (is_assignment) all.vars(expr[[2L]])[1L], unlist(lapply(as.list(expr), assigned_names)))
}

# Definitions of the variables that the statements use, and of those that these use.
random_prologue <- function(program, statements) {
  setting <- read_grammar("setting")
  own <- if (program$kind == "particles") {
    list(quote(n <- nrow(state)), quote(p <- state[, 1]))
  } else {
    size <- bquote(n <- 2 + floor(abs(x[[6]]) * 9) %% .(program$n - 1L))
    c(if (!program$is_sized) size, quote(p <- x[6 + seq_len(n)]))
  }
  definitions <- c(own, if (!program$is_sized) setting$data, setting$variables)
  defined <- vapply(definitions, function(definition) as.character(definition[[2L]]), "")
  needed <- unlist(lapply(statements, mentioned_names))
  prologue <- list()
  for (name in rev(unique(defined))) {
    if (!name %in% needed) next
    prologue <- c(pick(definitions[defined == name]), prologue)
    needed <- c(needed, all.names(prologue[[1L]]))
  }
  prologue
}

# `all.names()` passes over the defaults of arguments.
mentioned_names <- function(expr) {
  names <- all.names(expr)
  if ("function" %in% names) c(names, unlist(strsplit(deparse(expr), "[^[:alnum:]]+"))) else names
}

# `place` says how much more may nest here, and which exits are allowed.
fill_hole <- function(hole, place) {
  switch(hole,
    BODY = {
      place$in_loop <- TRUE
      place$exits <- c(place$exits, alist(break, next))
      fill_hole("BLOCK", place)
    },
    BLOCK = as.call(c(as.name("{"), lapply(seq_len(pick(c(1L, 1L, 2L, 3L))), function(k) {
      fill_hole("DO", place)
    }))),
    EXIT = if (length(place$exits)) fill_rule(pick(place$exits), place) else quote(s3 <- 1),
    APART = fill_hole("W", `[[<-`(place, "is_apart", place$in_loop)),
    counter = as.name(paste0("count", place$counters$last <- sum(place$counters$last, 1L))),
    w = if (place$is_apart) quote(p) else fill_rule(pick_rule("w leaf", place), place),
    DO = {
      nests <- place$nesting > 0L && chance(0.5)
      place$nesting <- place$nesting - 1L
      fill_rule(pick_rule(if (nests) "DO" else "DO leaf", place), place)
    },
    {
      rule <- if (place$depth > 0L && chance(0.7)) pick_rule(hole, place)
      if (!hole %in% c("LOOP", "STEP", "LAG")) place$depth <- place$depth - 1L
      place$exits <- NULL
      place$nesting <- 0L
      fill_rule(rule %||% pick_rule(paste(hole, "leaf"), place), place)
    }
  )
}

# Except for the leaves of expressions, each topic is as likely as any other to give the rule.
pick_rule <- function(section, place) {
  rules <- lapply(place$grammars, `[[`, section)
  rules <- rules[lengths(rules) > 0L]
  is_pooled <- endsWith(section, "leaf") && section != "DO leaf"
  if (length(rules)) pick(if (is_pooled) do.call(c, rules) else pick(rules))
}

fill_rule <- function(rule, place) {
  chosen <- list()
  fill <- function(part) {
    if (typeof(part) %in% c("language", "pairlist")) {
      parts <- lapply(part, fill)
      return(if (is.call(part)) as.call(parts) else as.pairlist(parts))
    }
    name <- if (is.name(part)) as.character(part) else ""
    if (!grepl("^[.][[:alpha:]]", name)) {
      return(part)
    }
    hole <- substring(name, 2L)
    if (hole == toupper(hole)) {
      return(fill_hole(hole, place))
    }
    chosen[[hole]] <<- chosen[[hole]] %||% fill_hole(hole, place)
  }
  fill(rule)
}

# Lists of arguments. The last has ties and zeros, and perhaps values that are not finite.
random_points <- function(program) {
  lapply(1:4, function(index) {
    draw <- function(count) {
      values <- stats::rnorm(count, sd = c(1, 1, 3, 2)[index])
      if (index == 4L) values <- round(values) / 2 + 0
      if (index == 4L && any(c("numbers", "series") %in% program$topics)) {
        values[pick(seq_len(count))] <- pick(c(NA, Inf, -Inf))
      }
      values
    }
    if (program$kind != "particles") {
      return(list(draw(6L + program$n)))
    }
    rows <- c(program$n, 2L, 7L, 19L)[index]
    list(draw(6L), matrix(draw(rows * program$m), rows))
  })
}

# The program as a function. `masks` is a list of functions to stand in for R's own.
program_function <- function(program, masks = list()) {
  setting <- read_grammar("setting")
  define <- function(definitions, env) {
    for (definition in definitions) eval(definition, env)
    env
  }
  data <- cached(paste("data", program$n, program$m), {
    sizes <- list(n = program$n, m = program$m, log_sum_exp = log_sum_exp)
    define(c(setting$data, setting$constants), list2env(sizes, parent = globalenv()))
  })
  fn <- if (program$kind == "particles") function(x, state) NULL else function(x) NULL
  body(fn) <- program$body
  environment(fn) <- define(setting$helpers, list2env(masks, parent = data))
  fn
}
