# A tag such as v0.2.0 publishes the binaries that examples/pipelines/pipeline.sh downloads.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04, suffix: "" }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm, suffix: "" }
          - { target: aarch64-apple-darwin, runner: macos-15, suffix: "" }
          - { target: x86_64-apple-darwin, runner: macos-15-intel, suffix: "" }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install a C compiler for static binaries
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build
        run: |
          rustup toolchain install 1.100 --profile minimal --target "$TARGET" --no-self-update
          cargo +1.100 build --locked --profile dist --target "$TARGET"
          mkdir dist
          cp "target/$TARGET/dist/horus-sync$SUFFIX" "dist/horus-sync-$TARGET$SUFFIX"
      - name: Check that it runs, and that the tag is its version
        run: test "$("dist/horus-sync-$TARGET$SUFFIX" --version)" = "horus-sync ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum horus-sync-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes horus-sync-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
