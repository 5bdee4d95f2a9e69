name: gpu-conformance
description: Run the NVIDIA GPU Operator or DRA driver of a pull request on mock GPUs, and say what broke and what changed.
inputs:
  target:
    description: gpu-operator or dra-driver
    default: gpu-operator
  chart:
    description: The chart's folder
    default: deployments/gpu-operator
  image:
    description: The image under test, in a registry or as a file that `docker save` wrote
    required: true
  arguments:
    description: The command and its further options, separated by spaces
    default: run --profile core,resilience,stack --fast -n 2
  accept:
    description: A file of accepted changes. With it, any other change fails the job
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      id: python
      with: {python-version: "3.12", update-environment: false}
    - name: Install
      shell: bash
      env: {PYTHON: "${{ steps.python.outputs.python-path }}"}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/gpu-conformance"
        "$RUNNER_TEMP/gpu-conformance/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Name the caches
      id: keys
      shell: bash
      env: {SETTINGS: "${{ inputs.target }} ${{ inputs.arguments }}"}
      run: |
        echo "programs=$(sha256sum <"$GITHUB_ACTION_PATH/conformance/programs/catalog.py" | cut -c1-16)" >>"$GITHUB_OUTPUT"
        echo "settings=$(sha256sum <<<"$SETTINGS" | cut -c1-16)" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ~/.cache/gpu-conformance
        key: gpu-conformance-programs-${{ runner.arch }}-${{ steps.keys.outputs.programs }}
    - uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/gpu-conformance-run
        key: gpu-conformance-run-${{ steps.keys.outputs.settings }}-${{ github.event.pull_request.base.sha || github.event.before }}
        restore-keys: gpu-conformance-run-${{ steps.keys.outputs.settings }}-
    - name: Run
      shell: bash
      continue-on-error: true # the summary decides, since a failure may be in the baseline too
      env:
        TARGET: ${{ inputs.target }}
        CHART: ${{ inputs.chart }}
        IMAGE: ${{ inputs.target == 'dra-driver' && 'dra-driver' || 'operator' }}=${{ inputs.image }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        out=$RUNNER_TEMP/gpu-conformance-run
        if [ -d "$out" ]; then mv "$out" "$RUNNER_TEMP/gpu-conformance-baseline"; fi
        read -ra arguments <<<"$ARGUMENTS"
        "$RUNNER_TEMP/gpu-conformance/bin/gpu-conformance" "${arguments[@]}" --target="$TARGET" --chart="$CHART" --image="$IMAGE" --out="$out"
    - name: Summarise
      shell: bash
      env: {ACCEPT: "${{ inputs.accept }}"}
      run: |
        "$RUNNER_TEMP/gpu-conformance/bin/gpu-conformance" summary "$RUNNER_TEMP/gpu-conformance-baseline" \
          "$RUNNER_TEMP/gpu-conformance-run" --page ${ACCEPT:+"--accept=$ACCEPT"} >>"$GITHUB_STEP_SUMMARY"
    - uses: actions/cache/save@v4
      if: ${{ !cancelled() && github.event_name == 'push' }}
      with:
        path: ${{ runner.temp }}/gpu-conformance-run
        key: gpu-conformance-run-${{ steps.keys.outputs.settings }}-${{ github.sha }}
    - uses: actions/upload-artifact@v4
      if: ${{ !cancelled() }}
      with:
        name: gpu-conformance-${{ steps.keys.outputs.settings }}
        path: ${{ runner.temp }}/gpu-conformance-run/*.html
