#' Long runs: progress, clusters and memory
#'
#' @section Progress:
#' A run that lasts over two seconds shows a progress bar, in an interactive session and outside
#' knitr. `options(ergodic.progress = TRUE)` shows it everywhere, and `FALSE` nowhere.
#'
#' Ctrl-C stops any run. [interrupted_fit()] then gives a Markov chain's draws so far, and
#' [extend_fit()] carries on from them.
#'
#' @section Other processes and machines:
#' Compiled models use the `cores` of this machine with no setup. After `future::plan()` has chosen
#' anything but `sequential`, its workers run:
#'
#' * the chains of every Markov chain method, and of [extend_fit()]. Their warm-up stays in this
#'   process, because the chains pool what they learn in it;
#' * the simulations of [abc_rejection()] and [abc_smc()];
#' * the replications of [sbc()].
#'
#' This is how a model that runs in R uses several cores. Other methods stay in this process.
#' Workers need ergodic and the packages that the model calls; they are sent the variables and
#' helpers that it names, with the S3 methods of their classes, and your `options()` if it reads
#' them. What it assigns with `<<-` stays there.
#'
#' The draws do not depend on the plan. On another kind of processor, rounding may differ, and a
#' chain then takes another path through the same distribution.
#'
#' @section Memory:
#' A run whose result would take over four fifths of the machine's memory is refused before it
#' starts. In a container, or on a shared server, set `options(ergodic.memory = )` to the bytes that
#' you may use.
#'
#' @examplesIf requireNamespace("future", quietly = TRUE)
#' in_r <- target(function(x) -x^2 / 2, init = 0, engine = "R")
#' here <- mh(in_r, seed = 1)
#'
#' previous <- future::plan("multisession", workers = 2)
#' there <- mh(in_r, seed = 1)
#' future::plan(previous)
#' identical(here$draws, there$draws)
#' @name long_runs
NULL
