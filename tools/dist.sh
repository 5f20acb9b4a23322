#!/usr/bin/env sh
# Builds the release tarball in build/dist. It holds every crate, so it installs offline.
set -eu

most_bytes=10000000

# The vignettes need an installed package. It is built from the checkout's work, not the archive.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/src/rust/target}" ERGODIC_VENDORED=false

sh tools/stage.sh build/dist
cd build/dist/ergodic
Rscript tools/credits.R

# src/Makevars unpacks the archive in src/, where cargo then finds this configuration.
cd src
mkdir .cargo
cargo vendor --locked --manifest-path rust/Cargo.toml vendor >.cargo/config.toml
tar -cJf rust/vendor.tar.xz .cargo vendor
rm -rf .cargo vendor
cd ../..

R CMD build "$@" ergodic
rm -rf ergodic

if [ "$(wc -c <"$(ls ergodic_*.tar.gz)")" -gt $most_bytes ]; then
  echo "The tarball is over $most_bytes bytes, which is CRAN's limit." >&2
  exit 1
fi
