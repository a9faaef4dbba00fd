# A steps template that runs commands behind tlsmedic. Findings become issues of
# the job, and the report a tab of the run's summary. docs/deploy.md has an example.
parameters:
  - name: script # Bash commands
    type: string
  - name: displayName
    type: string
    default: Run behind tlsmedic
  - name: intercept # hosts to decrypt, so that damaged downloads can be resumed, such as "downloads"
    type: string
    default: ""
  - name: rerun # only for commands that are safe to repeat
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
      go build -buildvcs=false -o "$AGENT_TEMPDIRECTORY/tlsmedic/tlsmedic$(go env GOEXE)" ./cmd/proxy
      echo "##vso[task.prependpath]$AGENT_TEMPDIRECTORY/tlsmedic"
    displayName: Build tlsmedic, unless it is on PATH
    env:
      MEDIC_SOURCE: ${{ parameters.source }}

  - bash: |
      exec tlsmedic run ${MEDIC_INTERCEPT:+--intercept "$MEDIC_INTERCEPT"} ${MEDIC_RERUN:+--rerun "$MEDIC_RERUN"} \
        ${MEDIC_REPORT:+--report "$MEDIC_REPORT"} -- "$BASH" -eo pipefail -c "$MEDIC_RUN"
    displayName: ${{ parameters.displayName }}
    workingDirectory: ${{ parameters.workingDirectory }}
    env:
      MEDIC_RUN: ${{ parameters.script }}
      MEDIC_INTERCEPT: ${{ parameters.intercept }}
      MEDIC_RERUN: ${{ parameters.rerun }}
      MEDIC_REPORT: ${{ parameters.report }}
      ${{ insert }}: ${{ parameters.env }}
