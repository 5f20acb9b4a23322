#!/usr/bin/env sh
# Checks a tarball in build/check: the one that TARBALL names, or else one built from the checkout.
# Arguments go to `R CMD check`. Fails on any error or warning, and on any note that
# docs/release.md does not list. Read the note on incoming feasibility, which may say more.
set -eu

sh tools/stage.sh build/check
if [ -n "${TARBALL:-}" ]; then
  cp "$TARBALL" build/check
else
  # Both steps install the package. With the checkout's target folder, cargo's work is not redone.
  export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/src/rust/target}"
  (cd build/check && R CMD build ergodic)
fi
cd build/check

# The check asks a repository about cycles of dependencies. An empty one keeps it off the network.
mkdir -p repository/src/contrib
touch repository/src/contrib/PACKAGES
echo "options(repos = c(CRAN = 'file://$PWD/repository'))" >profile.R
export R_PROFILE_USER="$PWD/profile.R"
# `--as-cran` would also ask CRAN about the name and the links, and a server for the time.
export _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false

R CMD check --no-manual "$@" ergodic_*.tar.gz

# Makevars sets no compiler flags, so a note about them is about R's own.
if grep -E '^\*.*(ERROR|WARNING|NOTE)$|^ (ERROR|WARNING|NOTE)$' ergodic.Rcheck/00check.log |
  grep -v -E '(CRAN incoming|installed package size|compilation flags used).*NOTE$'; then
  echo "R CMD check found the problems above; see build/check/ergodic.Rcheck." >&2
  exit 1
fi
