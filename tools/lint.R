# Lints every R file of the project, and fails if there is anything to mend.

# The tests and the benchmarks see their helpers, so the linter must too.
library(testthat)
helpers <- new.env(parent = asNamespace("ergodic"))
invisible(source_test_helpers("tests/testthat", helpers))
invisible(list2env(as.list(helpers, all.names = TRUE), globalenv()))
source("bench/common.R")

folders <- c("R", "tests", "bench", "data-raw", "demo", "tools", "vignettes")
files <- list.files(folders, pattern = "[.](R|Rmd)$", recursive = TRUE, full.names = TRUE)
files <- setdiff(files, "R/extendr-wrappers.R")
lints <- Filter(length, lapply(files, lintr::lint))
invisible(lapply(lints, print))
quit(status = as.integer(length(lints) > 0))
