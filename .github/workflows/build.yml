name: Build the app

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A Linux build runs only where glibc is as new as its builder's, so this one is old.
        os: [ubuntu-22.04, macos-14]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build
        run: python packaging/build.py
      - name: Test the built app
        run: python scripts/test.py -q tests/bundle
        env:
          EARMARK_DIST: dist
      - uses: actions/upload-artifact@v4
        with:
          name: earmark-${{ matrix.os }}
          if-no-files-found: error
          compression-level: 0
          path: |
            dist/*.deb
            dist/*.tar.gz
            dist/*.dmg

  # The Windows app is built on Linux, and tested under Wine and then on Windows.
  windows:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Build
        run: python packaging/build.py --windows
      - uses: actions/upload-artifact@v4
        with:
          name: earmark-windows
          if-no-files-found: error
          compression-level: 0
          path: |
            dist/*.zip
            dist/*-setup.exe
      - name: Test the installer under Wine
        run: python scripts/wine.py --install-only && python scripts/test.py -q tests/windows
        env:
          EARMARK_DIST: dist

  on-windows:
    needs: windows
    runs-on: windows-2022
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: earmark-windows
          path: dist
      - name: Test the built app
        run: python scripts/test.py -q tests/bundle
        env:
          EARMARK_DIST: dist
