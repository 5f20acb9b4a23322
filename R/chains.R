# The family of chains that move over a log density: see R/jobs.R.

prepare_density <- function(job, target) {
  proposal <- job$kernel[["proposal"]]
  density <- target_routine(target, others = proposal)
  if (job$plan$disperse) check_start_density(density)
  routines <- proposal_routines(proposal, target$parameters, target$data)
  job$routines <- prepare_target(target, density, routines, gradient = uses_gradient(job$kernel))
  job
}

run_on_density <- function(job) {
  if (job$kernel$kind == "nuts") {
    # A draw's row of `trajectories` is held three times over on its way to R.
    values <- job$plan$draws * job$plan$chains * (job$target$parameters$size + 20)
    check_result_size(values, "Keep fewer draws, with `thin` if need be.")
  }
  unwrap(rust_run_chains(job$routines, job$target$support$constraints, job$kernel, job$plan))
}

check_on_density <- function(job, run) {
  check_fit(if (tunes_itself(job$kernel)) with_search(run, job) else run)
}
