# Pushing a tag such as v0.1.0 publishes the version in Cargo.toml to npm and PyPI.
# First give this repository the secret NPM_TOKEN, and make this workflow a trusted publisher on PyPI.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # With musl the program is static, and so runs on any Linux.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: macos-latest, target: x86_64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      # The program then needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: rustup target add ${{ matrix.target }}
      - run: cargo build --release --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: program-${{ matrix.target }}
          path: target/${{ matrix.target }}/release/PACKAGE${{ matrix.suffix }}
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: { path: built }
      - run: |
          INSTALL_STEP
      - run: |
          for registry in npm pypi; do
            mcpfn pack "$registry" built/*/* --out "packed/$registry" --readme README.md \
              --mcp-name "io.github.$GITHUB_REPOSITORY"
          done
      - uses: actions/upload-artifact@v4
        with: { name: packed, path: packed }

  npm:
    needs: pack
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v5
        with: { name: packed }
      - uses: actions/setup-node@v5
        with: { node-version: 24, registry-url: "https://registry.npmjs.org" }
      - run: |
          tag=latest
          if [[ $GITHUB_REF_NAME == *-* ]]; then tag=next; fi
          for package in ./npm/platforms/*.tgz ./npm/*.tgz; do npm publish "$package" --access public --tag "$tag"; done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

  pypi:
    needs: pack
    runs-on: ubuntu-latest
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with: { name: packed }
      - uses: pypa/gh-action-pypi-publish@release/v1
        with: { packages-dir: pypi }
