name: bridgespec
description: Run the bridgespec conformance suite against a bridge, and fail the job if the bridge breaks the contract.

inputs:
  args:
    description: What follows `bridgespec run`, such as `--baseline baseline.yaml -- node bridge.js {engine}`. Quotes group words; nothing is expanded.
    required: true
  report-dir:
    description: The folder for report.json, junit.xml and report.html.
    default: bridgespec-report
  extras:
    description: Optional parts of bridgespec to install, separated by commas.
    default: ""
  python-version:
    description: The Python that runs bridgespec. The job's own Python is left as it is.
    default: "3.12"

outputs:
  verdict:
    description: pass, warn, expected_failure, fail or not_checked.
    value: ${{ steps.run.outputs.verdict }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/bridgespec"
        python="$RUNNER_TEMP/bridgespec/bin/python"
        [ "$RUNNER_OS" != Windows ] || python="$RUNNER_TEMP/bridgespec/Scripts/python.exe"
        "$python" -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        echo "python=$python" >> "$GITHUB_OUTPUT"
    # Inputs arrive through the environment, and are split without a shell, so none of them can run a command.
    - id: run
      shell: bash
      env:
        BRIDGESPEC_PYTHON: ${{ steps.install.outputs.python }}
        BRIDGESPEC_ARGS: ${{ inputs.args }}
        BRIDGESPEC_REPORT_DIR: ${{ inputs.report-dir }}
      run: |
        "$BRIDGESPEC_PYTHON" -I -X utf8 -c '
        import json, os, pathlib, shlex, sys
        from bridgespec.cli import main

        folder = pathlib.Path(os.environ["BRIDGESPEC_REPORT_DIR"])
        folder.mkdir(parents=True, exist_ok=True)
        report = folder / "report.json"
        report.unlink(missing_ok=True)
        reports = [f"--json={report}", f"--junit={folder}/junit.xml", f"--html={folder}/report.html"]
        status = main(["run", *reports, *shlex.split(os.environ["BRIDGESPEC_ARGS"])])
        verdict = json.loads(report.read_bytes())["verdict"] if report.exists() else "not_checked"
        with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
            print(f"verdict={verdict}", file=outputs)
        sys.exit(status)
        '
