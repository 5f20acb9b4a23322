# Stops, saying what to install, unless cargo and a rustc as new as DESCRIPTION asks are here.

local({
  requirements <- read.dcf("DESCRIPTION", "SystemRequirements")
  needed <- sub(".*rustc >= ([0-9.]+).*", "\\1", requirements)
  home <- Sys.getenv(if (.Platform$OS.type == "windows") "USERPROFILE" else "HOME")
  Sys.setenv(
    PATH = paste(Sys.getenv("PATH"), file.path(home, ".cargo", "bin"), sep = .Platform$path.sep)
  )

  refuse <- function(problem, mend) {
    stop("ergodic needs Rust ", needed, " or newer, but ", problem, ".\n", mend, call. = FALSE)
  }
  version_line <- function(tool) {
    line <- if (nzchar(Sys.which(tool))) suppressWarnings(system2(tool, "--version", stdout = TRUE))
    if (length(line) == 0 || !is.null(attr(line, "status"))) {
      refuse(
        paste0("`", tool, "` was not found or does not run"),
        "Install Rust from https://rustup.rs, restart R, and install ergodic again."
      )
    }
    line[1]
  }

  cargo <- version_line("cargo")
  rustc <- version_line("rustc")
  found <- sub("^rustc ([0-9.]+).*", "\\1", rustc)
  if (numeric_version(found) < needed) {
    refuse(
      paste("this is Rust", found),
      "Run `rustup update stable`, or install a current Rust from https://rustup.rs."
    )
  }
  message("Using ", cargo, "\nUsing ", rustc)
})
