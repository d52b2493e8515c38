name: Slow suites
on:
  schedule:
    - cron: "23 2 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  # The Makefile finds the suites, so a new suite needs no change here.
  list:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      suites: ${{ steps.list.outputs.suites }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: list
        shell: bash
        run: make --silent suites | jq --raw-input --raw-output '"suites=\(split(" "))"' >>"$GITHUB_OUTPUT"

  suite:
    needs: list
    strategy:
      fail-fast: false
      matrix:
        suite: ${{ fromJSON(needs.list.outputs.suites) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 200
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version-file: go.mod
      # The tests make executor images and enter namespaces, which this Ubuntu allows only to root.
      - run: sudo --preserve-env env "PATH=$PATH" make "test-$SUITE"
        env:
          SUITE: ${{ matrix.suite }}
