# Writes src/Makevars[.win] from its template. These environment variables steer the build:
#   ERGODIC_PROFILE   "release" (the default), or "quick": less optimised, and faster to rebuild.
#   ERGODIC_JIT       "false" leaves out the code generator, so models run on the interpreter.
#   CARGO_TARGET_DIR  Where cargo builds, as an absolute path. It is kept afterwards.
#   ERGODIC_VENDORED  "false" takes crates from cargo's registry even if the tarball holds them.

source("tools/msrv.R")

profile <- match.arg(Sys.getenv("ERGODIC_PROFILE", "release"), c("release", "quick"))
is_on <- function(variable) tolower(Sys.getenv(variable)) != "false"
has_jit <- is_on("ERGODIC_JIT")
is_vendored <- file.exists("src/rust/vendor.tar.xz") && is_on("ERGODIC_VENDORED")
target_dir <- Sys.getenv("CARGO_TARGET_DIR")

# `R CMD build` drops .Rbuildignore, so only a checkout has it. A checkout keeps cargo's work for
# the next build. A tarball's is deleted, or `R CMD check` would scan Rust's standard library.
keeps_target <- nzchar(target_dir) || file.exists(".Rbuildignore")

# Dropping unused code shrinks the library, and rids it of extendr's calls outside R's API.
drop_unused <- switch(Sys.info()[["sysname"]],
  Linux = "-Wl,--gc-sections -Wl,--exclude-libs,ALL",
  Darwin = "-Wl,-dead_strip -Wl,-exported_symbol,_R_init_ergodic",
  ""
)

# A release builds as CRAN asks: offline, on two cores, and writing nothing in the home folder.
settings <- c(
  "@UNPACK@" = if (is_vendored) "tar -xf rust/vendor.tar.xz" else "",
  "@CARGO@" = if (is_vendored) "CARGO_HOME=.cargo cargo --offline" else "cargo",
  "@JOBS@" = if (is_vendored) "-j 2" else "",
  "@CLEAN_VENDOR@" = if (is_vendored) "rm -Rf .cargo vendor" else "",
  "@DROP_UNUSED@" = drop_unused,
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
