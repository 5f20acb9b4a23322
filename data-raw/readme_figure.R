# Draws the README's figure by running the README's example. Run it from the project's root.

readme <- readLines("README.md")
fences <- which(startsWith(readme, "```"))
opening <- match("```r", readme)
example <- readme[(opening + 1):(fences[match(opening, fences) + 1] - 1)]

set.seed(1)
figure <- eval(parse(text = example))
ggplot2::ggsave("man/figures/schools.png", figure, width = 6, height = 2.4, dpi = 96)
