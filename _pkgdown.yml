destination: build/site

template:
  bootstrap: 5

reference:
  - title: Models
    contents: [target, as.function.ergodic_target, state_space, compilation]
  - title: Markov chains
    contents: [sample_posterior, nuts, hmc, mh, tempering, gibbs, adaptation, diagnostics]
  - title: Simulators
    contents: [monte_carlo, abc_mcmc, abc_rejection, sir_final_size, dsir_final_size, sir_events]
  - title: Particles
    contents: [particle_filter, predict.ergodic_filter, pmmh, smc, dynamic_logit]
  - title: Direct methods and approximations
    contents: [rejection_sample, importance_sample, grid_approx, laplace_approx, cavi]
  - title: Working with results
    contents: [ergodic_fit, expected_value, generate_draws, loo.ergodic_fit, sbc, starts_with("plot")]
  - title: Long runs
    contents: [long_runs, extend_fit]
  - title: Distributions
    contents: [dmvnormal, dtruncnormal, log_sum_exp]
