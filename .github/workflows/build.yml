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
        os: [ubuntu-22.04, windows-2022, macos-14]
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
            dist/*.zip
            dist/*-setup.exe
            dist/*.dmg
