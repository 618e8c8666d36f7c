# The suite in three jobs. The merge gives the verdict, and has none if a shard is missing.
name: conformance
on: [push, pull_request]
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: ./alticheck
        with:
          start: ./run-test-server --port 8080
          url: http://127.0.0.1:8080/mcp
          token: ${{ secrets.ALTICHECK_TOKEN }}
          allow: write
          shard: ${{ matrix.shard }}/3
          artifact: shard-${{ matrix.shard }}
          fail: false

  gate:
    needs: shard
    if: ${{ !cancelled() }} # a skipped job would count as passed
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - uses: ./alticheck
        with:
          merge: shards
