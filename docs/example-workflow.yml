# Copy to .github/workflows/ in your bridge's repository. Replace OWNER, and the command after `--`.
name: conformance
on: [push, pull_request]
permissions:
  contents: read

jobs:
  bridgespec:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Build your bridge here.
      - uses: OWNER/bridgespec@main
        with:
          args: --slow --shard ${{ matrix.shard }}/2 --baseline baseline.yaml -- ./my-bridge {engine}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: bridgespec-report-${{ matrix.shard }}
          path: bridgespec-report
