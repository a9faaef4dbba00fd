# The release files: an archive for each platform, a .deb for each Linux one, and their checksums. Run it with
# "make dist", which sets the variables. The same source, version and time, with the same releases of Go and
# GoReleaser, give the same bytes: no owner, mode or time comes from the checkout.
version: 2
project_name: tlsmedic

# Only the .deb reads this. Files and the program are named by VERSION.
snapshot:
  version_template: "{{ .Env.DEB_VERSION }}"

builds:
  - main: ./cmd/proxy
    targets: [linux_amd64_v1, linux_arm64_v8.0, darwin_amd64_v1, darwin_arm64_v8.0, windows_amd64_v1, windows_arm64_v8.0]
    # These set aside the user's settings that would change the output.
    env: [CGO_ENABLED=0, GOFLAGS=-mod=readonly, GOEXPERIMENT=, GOFIPS140=off, GOWORK=off]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -buildid= -X main.version={{ .Env.VERSION }}"]
    mod_timestamp: "{{ .Env.SOURCE_DATE_EPOCH }}"
    hooks:
      post: sh internal/tools/licences.sh {{ .Os }} {{ .Arch }} dist/licences/{{ .Os }}_{{ .Arch }}

archives:
  - name_template: &name tlsmedic_{{ trimprefix .Env.VERSION "v" }}_{{ .Os }}_{{ .Arch }}
    wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    builds_info: {owner: root, group: root, mode: 0755}
    files:
      - {src: LICENSE, info: &text {owner: root, group: root, mode: 0644, mtime: &time "{{ .Env.FILE_TIME }}"}}
      - {src: README.md, info: *text}
      - {src: SECURITY.md, info: *text}
      - {src: &licences "dist/licences/{{ .Os }}_{{ .Arch }}/THIRD_PARTY_LICENSES", strip_parent: true, info: *text}
      # A hidden file may be someone's .env. The dot keeps folders from matching, which would bring all that they hold.
      - {src: &docs "docs/{,**/}[!.]*.*", info: *text}
      - {src: &deploy "deploy/{,**/}[!.]*.*", info: *text}

nfpms:
  - file_name_template: *name
    formats: [deb]
    maintainer: The tlsmedic project
    homepage: https://github.com/tlsmedic/tlsmedic
    section: net
    priority: optional
    recommends: [ca-certificates]
    description: |-
      HTTPS proxy that diagnoses and heals TLS faults
      It records every TLS handshake by host, names what went wrong in one
      sentence, and heals what can be healed safely. The package holds systemd
      units, and starts nothing.
    mtime: *time
    contents:
      - {src: deploy/systemd/tlsmedic.service, dst: /usr/lib/systemd/system/tlsmedic.service, file_info: *text}
      - {src: deploy/systemd/user/tlsmedic.service, dst: /usr/lib/systemd/user/tlsmedic.service, file_info: *text}
      - {src: LICENSE, dst: /usr/share/doc/tlsmedic/copyright, file_info: *text}
      - {src: LICENSE, dst: /usr/share/doc/tlsmedic/LICENSE, file_info: *text}
      - {src: README.md, dst: /usr/share/doc/tlsmedic/README.md, file_info: *text}
      - {src: SECURITY.md, dst: /usr/share/doc/tlsmedic/SECURITY.md, file_info: *text}
      - {src: *licences, dst: /usr/share/doc/tlsmedic/THIRD_PARTY_LICENSES, file_info: *text}
      - {src: *docs, dst: /usr/share/doc/tlsmedic/docs, file_info: *text}
      - {src: *deploy, dst: /usr/share/doc/tlsmedic/deploy, file_info: *text}

checksum:
  name_template: SHA256SUMS
