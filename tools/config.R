# Writes src/Makevars[.win] from its template. These environment variables steer the build:
#   ERGODIC_PROFILE   "release" (the default), or "quick": less optimised, and faster to rebuild.
#   ERGODIC_JIT       "false" leaves out the code generator, so models run on the interpreter.
#   CARGO_TARGET_DIR  Where cargo builds, as an absolute path. It is kept afterwards.

source("tools/msrv.R")

profile <- match.arg(Sys.getenv("ERGODIC_PROFILE", "release"), c("release", "quick"))
has_jit <- !identical(tolower(Sys.getenv("ERGODIC_JIT")), "false")
target_dir <- Sys.getenv("CARGO_TARGET_DIR")

# `R CMD build` drops .Rbuildignore, so only a checkout has it. A checkout keeps cargo's work for
# the next build. A tarball's is deleted, or `R CMD check` would scan Rust's standard library.
keeps_target <- nzchar(target_dir) || file.exists(".Rbuildignore")

settings <- c(
  "@PROFILE@" = profile,
  "@FEATURES@" = if (has_jit) "" else "--no-default-features",
  "@TARGET_DIR@" = if (nzchar(target_dir)) target_dir else "./rust/target",
  "@CLEAN_TARGET@" = if (keeps_target) "" else "rm -Rf \"$(TARGET_DIR)\""
)

makevars <- if (.Platform$OS.type == "windows") "src/Makevars.win" else "src/Makevars"
lines <- readLines(paste0(makevars, ".in"))
for (name in names(settings)) {
  lines <- gsub(name, settings[[name]], lines, fixed = TRUE)
}
# A binary connection keeps Unix line endings on Windows.
output <- file(makevars, open = "wb")
writeLines(lines, output)
close(output)
