# `ERGODIC_PROFILE=quick` makes rebuilds faster and the package slower; see tools/config.R.

.PHONY: install document

# Installs into the first library of R_LIBS, or R's default. Rebuilds are incremental.
install:
	R CMD INSTALL .

# Regenerates the extendr wrappers, NAMESPACE and man/.
document:
	mkdir -p build/scratch
	R CMD INSTALL --libs-only --no-test-load --library=build/scratch .
	Rscript tools/document.R
