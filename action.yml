name: alticheck
description: Gate an MCP server on the Altifigence Cloud MCP contract, and publish the reports.

inputs:
  url:
    description: The server's MCP endpoint. Give this, `stdio` or `merge`.
  stdio:
    description: The command that runs the server on stdio.
  merge:
    description: A folder with one subfolder per shard. They are merged and judged, and no server is called.
  start:
    description: A shell command that starts the server. It runs in the background and is stopped afterwards.
  wait:
    description: Seconds to wait for `url` to answer.
    default: "60"
  token:
    description: The bearer token, from a secret. Without it, ALTICHECK_TOKEN is used.
  control-url:
    description: The control API of a test build.
  control-token:
    description: The control API's token. Without it, ALTICHECK_CONTROL_TOKEN is used.
  allow:
    description: What the run may do beyond reading (write, execute, ai, credentials, push, all or none).
  baseline:
    description: A file of known failures.
  config:
    description: The settings file.
  depth:
    description: smoke, standard or deep.
  seed:
    description: >-
      The seed of generated cases. All shards of a run need the same one. Keep it fixed with a baseline, as a generated
      check may fail under one seed and pass under another.
    default: "0"
  shard:
    description: I/N, to run one part of the suite.
  strict:
    description: Whether untested checks leave the run without a verdict.
    default: "false"
  label:
    description: The name of what is tested.
    default: ${{ github.sha }}
  args:
    description: Further arguments for `alticheck check`, one a line, such as `--tool=altifigence.workspace.git.*`.
  previous:
    description: An earlier report.json. A regression against it fails the gate.
  fail:
    description: Whether the step fails with the gate. Shards set it to false and leave the verdict to the merge.
    default: "true"
  out:
    description: The folder for the reports.
    default: alticheck-out
  artifact:
    description: The name of the uploaded artifact. Empty for none.
    default: alticheck

outputs:
  exit-code:
    description: 0 for a pass, 1 for a failure or regression, 2 for no verdict.
    value: ${{ steps.gate.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install alticheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/alticheck"
        "$RUNNER_TEMP/alticheck/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, so that none is ever read as shell code.
    - id: gate
      name: Run the gate
      shell: bash
      env:
        INPUT_URL: ${{ inputs.url }}
        INPUT_STDIO: ${{ inputs.stdio }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_START: ${{ inputs.start }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_CONTROL_URL: ${{ inputs.control-url }}
        INPUT_CONTROL_TOKEN: ${{ inputs.control-token }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_DEPTH: ${{ inputs.depth }}
        INPUT_SEED: ${{ inputs.seed }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_PREVIOUS: ${{ inputs.previous }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        if [[ "$INPUT_PREVIOUS" -ef "$INPUT_OUT" || "$INPUT_PREVIOUS" -ef "$INPUT_OUT/report.json" ]]; then
          echo "::error::alticheck would overwrite the input previous, and compare the run with itself; change out"
          exit 2
        fi
        rm -f -- "$INPUT_OUT"/{report.json,report.html,junit.xml,summary.md,diff.md,diff.html}
        # An unset secret or variable must not turn the gate into a run on the built-in simulator.
        if [[ -z "$INPUT_URL$INPUT_STDIO$INPUT_MERGE" ]]; then
          echo "::error::alticheck needs one of the inputs url, stdio and merge"
          exit 2
        fi
        alticheck="$RUNNER_TEMP/alticheck/bin/alticheck"
        options=("--out=$INPUT_OUT")
        option() { if [[ -n "$2" ]]; then options+=("--$1=$2"); fi; }
        option baseline "$INPUT_BASELINE"
        if [[ "$INPUT_STRICT" == true ]]; then options+=(--strict); fi

        code=0
        if [[ -n "$INPUT_MERGE" ]]; then
          "$alticheck" report "${options[@]}" -- "$INPUT_MERGE"/*/report.json || code=$?
        else
          if [[ -n "$INPUT_START" ]]; then
            set -m # gives the server a process group, so that its children stop with it
            bash -c "$INPUT_START" >"$RUNNER_TEMP/alticheck-server.log" 2>&1 </dev/null &
            server=$!
            set +m
            trap 'kill -- "-$server" 2>/dev/null || true' EXIT
          fi
          if [[ -n "$INPUT_TOKEN" ]]; then export ALTICHECK_TOKEN="$INPUT_TOKEN"; fi
          if [[ -n "$INPUT_CONTROL_TOKEN" ]]; then export ALTICHECK_CONTROL_TOKEN="$INPUT_CONTROL_TOKEN"; fi
          option url "$INPUT_URL"
          option wait "${INPUT_URL:+$INPUT_WAIT}"
          option stdio "$INPUT_STDIO"
          option control-url "$INPUT_CONTROL_URL"
          option allow "$INPUT_ALLOW"
          option config "$INPUT_CONFIG"
          option depth "$INPUT_DEPTH"
          option seed "$INPUT_SEED"
          option shard "$INPUT_SHARD"
          option label "$INPUT_LABEL"
          while IFS= read -r line; do
            if [[ -n "$line" ]]; then options+=("$line"); fi
          done <<<"$INPUT_ARGS"
          "$alticheck" check "${options[@]}" || code=$?
        fi

        # A run that reached no server leaves a report with no checks.
        unanswered=true
        if grep -qs '"verdict":' "$INPUT_OUT/report.json"; then unanswered=false; fi

        if [[ -f "$INPUT_OUT/summary.md" ]]; then
          cat -- "$INPUT_OUT/summary.md" >>"$GITHUB_STEP_SUMMARY"
          if [[ -n "$INPUT_PREVIOUS" ]]; then
            "$alticheck" diff "--out=$INPUT_OUT" -- "$INPUT_PREVIOUS" "$INPUT_OUT" || code=$((code == 1 ? 1 : $?))
            if [[ -f "$INPUT_OUT/diff.md" ]]; then cat -- "$INPUT_OUT/diff.md" >>"$GITHUB_STEP_SUMMARY"; fi
          fi
        else
          echo "## ⚠️ alticheck: no report; the step's log has the cause" >>"$GITHUB_STEP_SUMMARY"
        fi
        if [[ -n "$INPUT_START" && -z "$INPUT_MERGE" && "$unanswered" == true ]]; then
          echo "The server's last output:"
          tail -n 40 "$RUNNER_TEMP/alticheck-server.log" | tr -d '\000-\010\013-\037' | sed 's/##/# #/g; s/^/| /'
        fi
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"

    - name: Upload the reports
      if: inputs.artifact != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        if-no-files-found: warn
        overwrite: true

    - name: Give the verdict
      if: inputs.fail != 'false'
      shell: bash
      env:
        CODE: ${{ steps.gate.outputs.exit-code }}
      run: exit "${CODE:-2}"
