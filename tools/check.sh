#!/usr/bin/env sh
# Builds the tarball and checks it, in build/check. Arguments go to `R CMD check`.
# Fails on any error or warning, and on any note but the one about the installed size.
set -eu

# Both steps install the package. With the checkout's target folder, cargo's work is not redone.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/src/rust/target}"

# `R CMD build` copies everything before it reads .Rbuildignore, so it is given a lean copy.
rm -rf build/check
mkdir -p build/check/ergodic
tar -cf - --exclude=./.git --exclude=./build --exclude=./src/rust/target . |
  tar -xf - -C build/check/ergodic
cd build/check

# The check asks a repository about cycles of dependencies. An empty one keeps it off the network.
mkdir -p repository/src/contrib
touch repository/src/contrib/PACKAGES
echo "options(repos = c(CRAN = 'file://$PWD/repository'))" >profile.R
export R_PROFILE_USER="$PWD/profile.R"

R CMD build ergodic
R CMD check --no-manual "$@" ergodic_*.tar.gz

if grep -E '^\*.*(ERROR|WARNING|NOTE)$|^ (ERROR|WARNING|NOTE)$' ergodic.Rcheck/00check.log |
  grep -v 'installed package size'; then
  echo "R CMD check found the problems above; see build/check/ergodic.Rcheck." >&2
  exit 1
fi
