# Functions that give a value its attributes or its shape, written in the R that compiles.
# The arguments have R's names. The linter takes a whole table for one function.
# nolint start: object_name_linter, cyclocomp_linter.

definitions_attributes <- list(
  # No function that compiles can read any other attribute of a value that varies, so it is dropped.
  "base::attr<-" = function(x, which, value) {
    if (!is_fixed(which)) cannot_compile("the attribute's name is only known at run time")
    switch(which,
      dim = dim(x) <- value,
      names = names(x) <- value,
      dimnames = dimnames(x) <- value,
      class = ,
      levels = ,
      row.names = ,
      tsp = cannot_compile("it gives a value a class"),
      if (is_fixed(x)) cannot_compile("it gives a constant an attribute that varies")
    )
    x
  },
  "base::structure" = function(.Data, ...) {
    attributes <- list(...)
    for (name in names(attributes)) {
      if (startsWith(name, ".")) cannot_compile("it is given an attribute by its old name")
      attr(.Data, name) <- attributes[[name]]
    }
    .Data
  },
  "utils::relist" = function(flesh, skeleton) {
    if (!is.list(skeleton)) {
      skeleton[] <- flesh
      return(skeleton)
    }
    used <- 0L
    for (i in seq_along(skeleton)) {
      size <- length(unlist(skeleton[[i]]))
      skeleton[[i]] <- utils::relist(flesh[used + seq_len(size)], skeleton[[i]])
      used <- used + size
    }
    skeleton
  }
)
# nolint end
