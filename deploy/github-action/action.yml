# In a workflow, on Linux, macOS or Windows:
#
#   - uses: tlsmedic/tlsmedic/deploy/github-action@main
#     with:
#       run: terraform init
#       intercept: auto
#       rerun: 3
#   - uses: tlsmedic/tlsmedic/deploy/github-action@main
#     with:
#       run: terraform apply -auto-approve
#       intercept: deploy # and no rerun: an apply is not safe to repeat
name: tlsmedic
description: Run commands behind tlsmedic, which names TLS faults in the job's summary and heals those that it safely can.

inputs:
  run:
    description: Bash commands to run. Without any, the action only puts tlsmedic on PATH.
    default: ""
  intercept:
    description: Hosts to decrypt, so that damaged transfers can be healed. "auto" finds them, and "deploy" takes those of Terraform, OpenTofu and Pulumi themselves. None by default.
    default: ""
  no-intercept:
    description: Hosts never to decrypt.
    default: ""
  observe-only:
    description: If "true", only record and diagnose. It outranks the variable TLSMEDIC_OBSERVE_ONLY.
    default: ""
  rerun:
    description: How many more times to run commands that failed on a transient TLS fault. It repeats the whole script, so every line must be safe to repeat.
    default: ""
  trust-ca:
    description: On Windows and macOS, put tlsmedic's CA into the system's store while the commands run. Programs such as Terraform cannot be healed without that.
    default: "true"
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
        go build -buildvcs=false -o "$RUNNER_TEMP/tlsmedic/tlsmedic$(go env GOEXE)" ./cmd/proxy 2>&1
        echo "$RUNNER_TEMP/tlsmedic" >>"$GITHUB_PATH"

    - name: Run behind tlsmedic
      if: inputs.run != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs arrive as variables, so that the shell never reads a setting as code.
      env:
        TLSMEDIC_TEMPLATE: github # so that advice names inputs, and not flags
        MEDIC_RUN: ${{ inputs.run }}
        MEDIC_INTERCEPT: ${{ inputs.intercept }}
        MEDIC_NO_INTERCEPT: ${{ inputs.no-intercept }}
        MEDIC_OBSERVE_ONLY: ${{ inputs.observe-only }}
        MEDIC_RERUN: ${{ inputs.rerun }}
        MEDIC_TRUST_CA: ${{ inputs.trust-ca }}
        MEDIC_REPORT: ${{ inputs.report }}
      run: |
        flags=(${MEDIC_INTERCEPT:+--intercept "$MEDIC_INTERCEPT"} ${MEDIC_RERUN:+--rerun "$MEDIC_RERUN"} ${MEDIC_REPORT:+--report "$MEDIC_REPORT"})
        flags+=(${MEDIC_NO_INTERCEPT:+--no-intercept "$MEDIC_NO_INTERCEPT"} ${MEDIC_OBSERVE_ONLY:+"--observe-only=$MEDIC_OBSERVE_ONLY"})
        # On Linux the variables that tlsmedic sets are enough.
        if [[ -n $MEDIC_INTERCEPT && $MEDIC_TRUST_CA == [Tt]rue && ${RUNNER_OS:-Linux} != Linux ]]; then flags+=(--trust-ca); fi
        shell=$BASH
        if command -v cygpath >/dev/null; then
          # Git Bash rewrites every variable that looks like a path when it starts a Windows program. Turn that off for tlsmedic alone.
          shell=$(cygpath -m "$BASH")
          MEDIC_RUN="export MSYS2_ENV_CONV_EXCL=$(printf %q "${MSYS2_ENV_CONV_EXCL:-}"); $MEDIC_RUN"
          export MSYS2_ENV_CONV_EXCL='*'
        fi
        # Nothing goes to stderr, which some pipelines take for a failure. The commands stay in their variable, as arguments are rewritten too.
        exec tlsmedic run "${flags[@]}" -- "$shell" -eo pipefail -c "eval \"\$MEDIC_RUN\"" 2>&1
