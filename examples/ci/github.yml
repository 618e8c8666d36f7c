# Save as .github/workflows/conformance.yml. It expects this project as the submodule `alticheck`;
# `uses: OWNER/REPOSITORY@COMMIT` does as well.
name: conformance
on: [push, pull_request]
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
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
