# A steps template that runs commands behind tlsmedic. Findings become issues of
# the job, and the report a tab of the run's summary. On Linux, macOS or Windows:
#
#   - template: tlsmedic.yml
#     parameters:
#       script: terraform init
#       intercept: auto
#       rerun: 3
#   - template: tlsmedic.yml
#     parameters:
#       script: terraform apply -auto-approve
#       intercept: deploy # and no rerun: an apply is not safe to repeat
#
# Unless the agent has the binary, check out your copy of tlsmedic before those steps:
#
#   - checkout: self
#     path: s
#   - checkout: tlsmedic # a repository under "resources"
#     path: tlsmedic
parameters:
  - name: script # Bash commands
    type: string
  - name: displayName
    type: string
    default: Run behind tlsmedic
  - name: intercept # hosts to decrypt, so that damaged transfers can be healed; "auto" finds them, "deploy" is for an apply
    type: string
    default: ""
  - name: no-intercept # hosts never to decrypt
    type: string
    default: ""
  - name: observe-only # "true" to only record and diagnose; it outranks the variable TLSMEDIC_OBSERVE_ONLY
    type: string
    default: ""
  - name: rerun # repeats the whole script, so every line must be safe to repeat
    type: string
    default: ""
  - name: trustCA # on Windows and macOS, put tlsmedic's CA into the system's store while the commands run
    type: boolean
    default: true
  - name: trust-ca # trustCA as a verdict's advice spells it, which outranks that
    type: string
    default: ""
  - name: report # a .json, .md or .html file
    type: string
    default: ""
  - name: workingDirectory
    type: string
    default: $(System.DefaultWorkingDirectory)
  - name: env # more variables for the commands, since Azure passes secrets on only by name
    type: object
    default: {}
  - name: source # a checkout of tlsmedic, to build if tlsmedic is not on PATH
    type: string
    default: $(Pipeline.Workspace)/tlsmedic

steps:
  - bash: |
      set -e
      if command -v tlsmedic >/dev/null; then exit 0; fi
      if ! command -v go >/dev/null || [ ! -d "$MEDIC_SOURCE/cmd/proxy" ]; then
        echo "##vso[task.logissue type=error]Put tlsmedic on PATH, or install Go and check tlsmedic out at $MEDIC_SOURCE."
        exit 1
      fi
      # The job's own Go settings are meant for its own code.
      export CGO_ENABLED=0 GOOS='' GOARCH='' GOFLAGS='' GOWORK=off GOTOOLCHAIN=auto
      cd "$MEDIC_SOURCE"
      go build -buildvcs=false -o "$AGENT_TEMPDIRECTORY/tlsmedic/tlsmedic$(go env GOEXE)" ./cmd/proxy 2>&1
      echo "##vso[task.prependpath]$AGENT_TEMPDIRECTORY/tlsmedic"
    displayName: Build tlsmedic, unless it is on PATH
    env:
      MEDIC_SOURCE: ${{ parameters.source }}

  - bash: |
      flags=(${MEDIC_INTERCEPT:+--intercept "$MEDIC_INTERCEPT"} ${MEDIC_RERUN:+--rerun "$MEDIC_RERUN"} ${MEDIC_REPORT:+--report "$MEDIC_REPORT"})
      flags+=(${MEDIC_NO_INTERCEPT:+--no-intercept "$MEDIC_NO_INTERCEPT"} ${MEDIC_OBSERVE_ONLY:+"--observe-only=$MEDIC_OBSERVE_ONLY"})
      # On Linux the variables that tlsmedic sets are enough.
      if [[ -n $MEDIC_INTERCEPT && ${MEDIC_TRUST_CA:-$MEDIC_TRUST_CA_DEFAULT} == [Tt]rue && ${AGENT_OS:-Linux} != Linux ]]; then flags+=(--trust-ca); fi
      shell=$BASH
      if command -v cygpath >/dev/null; then
        # Git Bash rewrites every variable that looks like a path when it starts a Windows program. Turn that off for tlsmedic alone.
        shell=$(cygpath -m "$BASH")
        MEDIC_RUN="export MSYS2_ENV_CONV_EXCL=$(printf %q "${MSYS2_ENV_CONV_EXCL:-}"); $MEDIC_RUN"
        export MSYS2_ENV_CONV_EXCL='*'
      fi
      # Nothing goes to stderr, which some pipelines take for a failure. The commands stay in their variable, as arguments are rewritten too.
      exec tlsmedic run "${flags[@]}" -- "$shell" -eo pipefail -c "eval \"\$MEDIC_RUN\"" 2>&1
    displayName: ${{ parameters.displayName }}
    workingDirectory: ${{ parameters.workingDirectory }}
    env:
      TLSMEDIC_TEMPLATE: azure # so that advice names parameters, and not flags
      MEDIC_RUN: ${{ parameters.script }}
      MEDIC_INTERCEPT: ${{ parameters.intercept }}
      MEDIC_NO_INTERCEPT: ${{ parameters['no-intercept'] }}
      MEDIC_OBSERVE_ONLY: ${{ parameters['observe-only'] }}
      MEDIC_RERUN: ${{ parameters.rerun }}
      MEDIC_TRUST_CA: ${{ parameters['trust-ca'] }}
      MEDIC_TRUST_CA_DEFAULT: ${{ parameters.trustCA }}
      MEDIC_REPORT: ${{ parameters.report }}
      ${{ insert }}: ${{ parameters.env }}
