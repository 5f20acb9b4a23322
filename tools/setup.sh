#!/usr/bin/env sh
# Installs R and the R packages that are missing: from apt on Debian and Ubuntu, else from CRAN.
# Usage: sh tools/setup.sh NAME...   where a name is a package, or a field of DESCRIPTION.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

# Prints the packages in one field of DESCRIPTION, which R may not yet be here to read.
field() {
  awk -v name="$1:" '/^[^ ]/ { inside = ($1 == name); $1 = "" } inside' DESCRIPTION |
    sed 's/([^)]*)//g' | tr ',' ' '
}

# Prints those of its arguments that R lacks.
missing() {
  Rscript -e 'for (name in commandArgs(TRUE)) if (!nzchar(system.file(package = name))) cat(name, "")' "$@"
}

# apt serves only its own R, and needs root.
can_use_apt() {
  has apt-get && { [ "$(id -u)" = 0 ] || has sudo; } &&
    { ! has Rscript || [ "$(Rscript -e 'cat(R.home())')" = /usr/lib/R ]; }
}

apt() {
  if [ "$(id -u)" = 0 ]; then as_root=env; else as_root="sudo env"; fi
  $as_root DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet --no-install-recommends "$@"
}

packages=
for name in "$@"; do
  case $name in
    Imports | Suggests) packages="$packages $(field "$name")" ;;
    *) packages="$packages $name" ;;
  esac
done

if can_use_apt && { ! has Rscript || [ -n "$(missing $packages)" ]; }; then
  apt update
  apt install r-base-dev
  available=
  for name in $(missing $packages | tr '[:upper:]' '[:lower:]'); do
    if apt-cache show "r-cran-$name" >/dev/null 2>&1; then available="$available r-cran-$name"; fi
  done
  apt install $available
fi

if ! has Rscript; then
  echo "ergodic needs R 4.2 or newer. Install it from https://www.r-project.org, then run this again." >&2
  exit 1
fi

lacking=$(missing $packages)
if [ -n "$lacking" ]; then
  Rscript -e 'if ("@CRAN@" %in% getOption("repos")) chooseCRANmirror(ind = 1, local.only = TRUE)' \
    -e 'install.packages(commandArgs(TRUE))' $lacking
  lacking=$(missing $packages)
fi
if [ -n "$lacking" ]; then
  echo "These R packages could not be installed: $lacking. Install them, then run this again." >&2
  exit 1
fi
