# `ERGODIC_PROFILE=quick` makes rebuilds faster and the package slower; see tools/config.R.

.PHONY: install document demo test lint check dist site bench

export PATH := $(PATH):$(HOME)/.cargo/bin
MANIFEST = --manifest-path src/rust/Cargo.toml

# Everything but `install` and `document` works in a library of its own, and sets itself up.
LIBRARY = $(CURDIR)/build/library
demo test lint check dist site bench: export R_LIBS := $(LIBRARY)$(if $(R_LIBS),:$(R_LIBS))
SETUP = mkdir -p "$(LIBRARY)" && sh tools/setup.sh
INSTALL = R CMD INSTALL .

# Installs into the first library of R_LIBS, or R's default. Rebuilds are incremental.
install:
	$(INSTALL)

# Regenerates the extendr wrappers, NAMESPACE and man/.
document:
	mkdir -p build/scratch
	$(INSTALL) --libs-only --no-test-load --library=build/scratch
	Rscript tools/document.R

demo:
	$(SETUP) Imports mvtnorm
	$(INSTALL)
	Rscript -e 'demo("course", package = "ergodic", echo = FALSE)'

# The binding crate needs a running R, so testthat tests it.
test:
	$(SETUP) Imports Suggests
	cargo test $(MANIFEST) --locked --workspace --exclude ergodic
	$(INSTALL)
	cd tests && NOT_CRAN=true Rscript testthat.R

# lintr looks names up in the installed package.
lint:
	$(SETUP) Imports Suggests lintr
	cargo fmt $(MANIFEST) --all --check
	cargo clippy $(MANIFEST) --locked --workspace --all-targets -- -D warnings
	cargo clippy $(MANIFEST) --locked --no-default-features -- -D warnings
	$(INSTALL)
	Rscript tools/lint.R

check:
	$(SETUP) Imports Suggests
	sh tools/check.sh $(CHECK_FLAGS)

dist:
	$(SETUP) Imports Suggests jsonlite
	sh tools/dist.sh

site:
	$(SETUP) Imports Suggests pkgdown
	$(INSTALL)
	Rscript tools/site.R

bench:
	$(SETUP) Imports jsonlite mvtnorm Rcpp truncnorm
	$(INSTALL)
	Rscript bench/versus_cpp.R
	Rscript bench/simulators.R
	Rscript bench/cores.R
	Rscript bench/sizes.R
	Rscript bench/direct.R
	Rscript bench/calibration.R
	Rscript bench/twins.R build/twins
	Rscript bench/gradients.R $(MODELS)
	Rscript bench/nuts.R $(MODELS)
