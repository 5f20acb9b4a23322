# Makes data/dynamic_logit.rda. Run it from the top of the package.

set.seed(11192018)
steps <- 500
x <- runif(steps)
beta <- cumsum(c(3, rnorm(steps - 1, 0, sqrt(0.05))))
dynamic_logit <- data.frame(x = x, beta = beta, y = rbinom(steps, 1, plogis(x * beta)))

save(dynamic_logit, file = "data/dynamic_logit.rda", compress = "xz", version = 3)
