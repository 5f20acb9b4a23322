# Builds the pkgdown site in build/site, from the installed package.

pkgdown::build_site(install = FALSE, new_process = FALSE, preview = FALSE)

# The README links to sources, as a checkout needs. pkgdown renders neither those links nor docs/.
home <- "build/site/index.html"
writeLines(gsub("vignettes/([a-z]+)[.]Rmd", "articles/\\1.html", readLines(home)), home)
options(rmarkdown.html_vignette.check_title = FALSE)
for (page in list.files("docs", "[.]md$", full.names = TRUE)) {
  title <- paste0("--metadata=pagetitle:", basename(page))
  format <- rmarkdown::html_vignette(pandoc_args = title)
  rmarkdown::render(page, format, output_dir = "build/site/docs", quiet = TRUE)
}
