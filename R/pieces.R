# Joining the fits of pieces of a run: see R/jobs.R.

# The fields of a fit that count something for each chain.
chain_counts <- c("undefined", "divergences", "max_depth_hits")

# One fit from those of the same chains, one after another.
join_pieces <- function(pieces) {
  fit <- if (length(pieces) > 1L) stack_pieces(pieces) else pieces[[1L]]
  tally <- family_of(fit$state$kernel)$tally
  if (is.null(tally)) fit else tally(fit)
}

stack_pieces <- function(pieces) {
  each <- function(field) lapply(pieces, `[[`, field)
  fit <- pieces[[1L]]
  lengths <- vapply(each("draws"), nrow, 0)
  # Each of `parts` holds one chain after another, and so does the result.
  stack <- function(parts) c(do.call(rbind, Map(matrix, parts, lengths)))

  attributes <- draws_attributes(sum(lengths), ncol(fit$draws), dimnames(fit$draws)[[3L]])
  fit$draws <- `attributes<-`(stack(each("draws")), attributes)
  for (field in intersect(c(chain_counts, "evaluations"), names(fit))) {
    fit[[field]] <- Reduce(`+`, each(field))
  }
  steps <- lengths * fit$thin
  fit$acceptance <- Reduce(`+`, lapply(Map(`*`, each("acceptance"), steps), round)) / sum(steps)
  fit$trajectories <- if (is.data.frame(fit$trajectories)) {
    list2DF(lapply(do.call(Map, c(list, each("trajectories"))), stack))
  } else {
    join_paths(pieces, cumsum(lengths) - lengths, sum(lengths))
  }
  fit$state$chains <- pieces[[length(pieces)]]$state$chains
  fit
}

# One piece from those of different chains, side by side.
join_chains <- function(fits) {
  each <- function(field) lapply(fits, `[[`, field)
  fit <- fits[[1L]]
  draws <- nrow(fit$draws)
  chains <- vapply(each("draws"), ncol, 0)
  attributes <- draws_attributes(draws, sum(chains), dimnames(fit$draws)[[3L]])
  fit$draws <- `attributes<-`(do.call(rbind, lapply(fits, as.matrix)), attributes)
  for (field in intersect(c(chain_counts, "acceptance"), names(fit))) {
    fit[[field]] <- unlist(each(field))
  }
  fit$evaluations <- sum(unlist(each("evaluations")))
  fit$trajectories <- if (is.data.frame(fit$trajectories)) {
    do.call(rbind, each("trajectories"))
  } else {
    join_paths(fits, (cumsum(chains) - chains) * draws, draws)
  }
  fit$state$chains <- do.call(c, lapply(each("state"), `[[`, "chains"))
  fit
}

# The paths that fits of `pmmh()` hold, if any, each named by its row of the joined draws. Those
# have `draws` in each chain, and each fit's first draw comes after its `offset` rows.
join_paths <- function(fits, offsets, draws) {
  paths <- Filter(Negate(is.null), lapply(fits, `[[`, "trajectories"))
  if (!length(paths)) {
    return(NULL)
  }
  rows <- unlist(Map(fits, offsets, f = function(fit, offset) {
    row <- as.double(rownames(fit$trajectories)) - 1
    offset + row %/% nrow(fit$draws) * draws + row %% nrow(fit$draws) + 1
  }))
  joined <- do.call(rbind, lapply(paths, function(own) matrix(own, nrow(own))))[order(rows), ]
  names <- replace(dimnames(paths[[1L]]), 1L, list(as.integer(sort(rows))))
  array(joined, c(length(rows), dim(paths[[1L]])[-1L]), names)
}
