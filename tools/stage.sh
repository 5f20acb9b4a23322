#!/usr/bin/env sh
# Copies the package's sources to FOLDER/ergodic, emptying FOLDER first.
# Usage: sh tools/stage.sh FOLDER
# `R CMD build` copies everything before it reads .Rbuildignore, so it is given this lean copy.
set -eu

rm -rf "$1"
mkdir -p "$1/ergodic"
tar -cf - --exclude=./.git --exclude=./build --exclude=./src/rust/target . |
  tar -xf - -C "$1/ergodic"
