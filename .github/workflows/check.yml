name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.os }}, R ${{ matrix.r }}, Rust ${{ matrix.rust }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest versions that DESCRIPTION allows.
          - { os: ubuntu-latest, r: "4.2", rust: "1.89" }
          - { os: ubuntu-latest, r: release, rust: stable }
          - { os: macos-latest, r: release, rust: stable }
          - { os: windows-latest, r: release, rust: stable, target: x86_64-pc-windows-gnu }
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: ${{ matrix.rust }}
          targets: ${{ matrix.target }}
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck
      - uses: r-lib/actions/check-r-package@v2
      # The binding crate needs a running R, so the check has tested it.
      - run: cargo test --manifest-path src/rust/Cargo.toml --locked --workspace --exclude ergodic

  lint-and-dist:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
        with:
          components: clippy, rustfmt
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::jsonlite, any::lintr
      - run: make lint dist
      - uses: actions/upload-artifact@v4
        with:
          name: tarball
          path: build/dist/*.tar.gz
