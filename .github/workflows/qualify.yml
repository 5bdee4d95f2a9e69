# Qualifies a release of the GPU Operator on kind. See docs/gating.md.
name: Qualify a release

on:
  workflow_dispatch:
    inputs:
      version:
        description: The release, such as v26.7.0
        required: true
      profile:
        description: The profiles
        default: core,resilience,upgrade
      waivers:
        description: A shipped set of waivers, or a file in this repository
        default: gpu-operator-v26.7.0

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.34", "1.35"]
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .
      - name: Run
        env:
          VERSION: ${{ inputs.version }}
          PROFILE: ${{ inputs.profile }}
          KUBERNETES: ${{ matrix.kubernetes }}
          SHARD: ${{ matrix.shard }}
        # The verdict is the next job's, so only wrong usage (2) or an interruption fails this step.
        run: |
          gpu-conformance run --target gpu-operator --version "$VERSION" --profile "$PROFILE" \
            --provider kind --kubernetes "$KUBERNETES" --shard "$SHARD/4" --out shard || [[ $? == [13] ]]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.kubernetes }}-${{ matrix.shard }}
          path: shard

  gate:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.34", "1.35"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-${{ matrix.kubernetes }}-*
          path: shards
      - name: Merge and judge
        env:
          WAIVERS: ${{ inputs.waivers }}
        run: gpu-conformance report shards/* --out report ${WAIVERS:+--waivers "$WAIVERS"}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.kubernetes }}
          path: report
