# Writes inst/AUTHORS and LICENSE.note, which credit the crates that a release tarball holds.

arguments <- c("metadata", "--locked", "--format-version=1", "--manifest-path=src/rust/Cargo.toml")
json <- system2("cargo", arguments, stdout = TRUE)
Encoding(json) <- "UTF-8"
crates <- jsonlite::fromJSON(json)$packages
crates <- crates[!is.na(crates$source), ]
stopifnot("A crate declares no licence." = !anyNA(crates$license))

authors <- vapply(crates$authors, function(names) toString(sub(" *<.*>", "", names)), "")
unnamed <- !nzchar(authors)
authors[unnamed] <- paste("The authors of", crates$name[unnamed])
links <- ifelse(is.na(crates$repository), "", paste0("\n  ", crates$repository))
titles <- paste(crates$name, crates$version)

write_list <- function(file, heading, entries) {
  writeLines(c(heading, "", entries), file, useBytes = TRUE)
}
write_list(
  "inst/AUTHORS",
  "ergodic includes these Rust crates, whose authors hold the copyright in them.",
  paste0(titles, " (", crates$license, ")\n  ", authors, links)
)
write_list(
  "LICENSE.note",
  c(
    "ergodic is under the MIT licence. The Rust crates in src/rust/vendor.tar.xz are unchanged,",
    "and under the licences below. inst/AUTHORS names their authors."
  ),
  paste0(titles, ": ", crates$license)
)
