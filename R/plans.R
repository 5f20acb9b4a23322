# The plan of a run of Markov chains: how many, for how long and from where.

# Rust's `piece.rs` reads the result, once `seed` and `threads` are added. `model` has `parameters`
# and their `support`. `chains` is `NULL` if the user left it out. So is `warmup`, which then ends
# once the tuning has settled.
plan_chains <- function(model, chains, draws, warmup, thin, chain_inits) {
  parameters <- model$parameters
  if (!is.null(chains)) chains <- check_count(chains, "chains", max = 10000)
  draws <- check_count(draws, "draws")
  if (is.matrix(chain_inits) || is.data.frame(chain_inits)) {
    rows <- as.matrix(chain_inits)
    chain_inits <- lapply(seq_len(nrow(rows)), function(row) {
      structure(rows[row, ], names = colnames(rows))
    })
  }
  if (is.numeric(chain_inits) && parameters$size == 1L) chain_inits <- as.list(chain_inits)
  chains <- chains %||% if (length(chain_inits)) length(chain_inits) else 4
  attributes <- draws_attributes(draws, chains, parameters$variables)

  starts <- if (is.null(chain_inits)) {
    rep(parameters$start, chains)
  } else if (is.list(chain_inits) && length(chain_inits) == chains) {
    unlist(lapply(seq_len(chains), function(chain) {
      name <- paste0("chain_inits[[", chain, "]]")
      check_start(chain_inits[[chain]], parameters, model$support, name)
    }))
  } else {
    wanted <- paste0("a list of ", count_of(chains, "start"), ", one for each chain")
    abort_argument("chain_inits", wanted, chain_inits)
  }
  list(
    chains = chains, draws = draws, warmup = check_count(warmup %||% 1000, "warmup", min = 0),
    stops_early = is.null(warmup),
    thin = check_count(thin, "thin"), starts = starts, disperse = is.null(chain_inits),
    attributes = attributes
  )
}

# The job, for this many draws of each chain. With a fit's `state`, it goes on from there.
with_draws <- function(job, draws, state = NULL) {
  parameters <- job$target$parameters
  if (!is.null(state)) {
    chains <- length(state$chains)
    starts <- rep(job$plan$starts[seq_len(parameters$size)], chains)
    job$plan[c("resume", "chains", "starts", "warmup")] <- list(state, chains, starts, 0)
  }
  job$plan$draws <- draws
  job$plan$attributes <- draws_attributes(draws, job$plan$chains, parameters$variables)
  job
}

# The job at another length, with a warm-up that is taken exactly.
resize_job <- function(job, draws = job$plan$draws, warmup = job$plan$warmup,
                       thin = job$plan$thin) {
  job$plan[c("warmup", "thin", "stops_early")] <- list(warmup, thin, FALSE)
  with_draws(job, draws)
}
