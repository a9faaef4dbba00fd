name: tlsmedic
description: Run commands behind tlsmedic, which names TLS faults in the job's summary and heals those that it safely can.

inputs:
  run:
    description: Bash commands to run. Without any, the action only puts tlsmedic on PATH.
    default: ""
  intercept:
    description: Hosts to decrypt, so that damaged downloads can be resumed, such as "downloads". None by default.
    default: ""
  rerun:
    description: How many more times to run commands that failed on a transient TLS fault. Only for commands that are safe to repeat.
    default: ""
  report:
    description: A .json, .md or .html file to write the report to.
    default: ""
  working-directory:
    description: Where to run the commands.
    default: "."

runs:
  using: composite
  steps:
    - name: Build tlsmedic, unless it is on PATH
      shell: bash
      run: |
        if command -v tlsmedic >/dev/null; then exit 0; fi
        if ! command -v go >/dev/null; then
          echo "::error::Building tlsmedic needs Go. Add actions/setup-go before this step, or put tlsmedic on PATH."
          exit 1
        fi
        # The job's own Go settings are meant for its own code.
        export CGO_ENABLED=0 GOOS='' GOARCH='' GOFLAGS='' GOWORK=off GOTOOLCHAIN=auto
        cd "$GITHUB_ACTION_PATH/../.." || exit
        go build -buildvcs=false -o "$RUNNER_TEMP/tlsmedic/tlsmedic$(go env GOEXE)" ./cmd/proxy
        echo "$RUNNER_TEMP/tlsmedic" >>"$GITHUB_PATH"

    - name: Run behind tlsmedic
      if: inputs.run != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs arrive as variables, so that the shell never reads a setting as code.
      env:
        MEDIC_RUN: ${{ inputs.run }}
        MEDIC_INTERCEPT: ${{ inputs.intercept }}
        MEDIC_RERUN: ${{ inputs.rerun }}
        MEDIC_REPORT: ${{ inputs.report }}
      run: |
        exec tlsmedic run ${MEDIC_INTERCEPT:+--intercept "$MEDIC_INTERCEPT"} ${MEDIC_RERUN:+--rerun "$MEDIC_RERUN"} \
          ${MEDIC_REPORT:+--report "$MEDIC_REPORT"} -- "$BASH" -eo pipefail -c "$MEDIC_RUN"
