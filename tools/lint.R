# Lints every R file of the project, and fails if there is anything to mend.

folders <- c("R", "tests", "bench", "data-raw", "demo", "tools", "vignettes")
files <- list.files(folders, pattern = "[.](R|Rmd)$", recursive = TRUE, full.names = TRUE)
files <- setdiff(files, "R/extendr-wrappers.R")
lints <- Filter(length, lapply(files, lintr::lint))
invisible(lapply(lints, print))
quit(status = as.integer(length(lints) > 0))
