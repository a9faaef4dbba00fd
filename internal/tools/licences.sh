#!/bin/sh
# Writes FOLDER/THIRD_PARTY_LICENSES: sh internal/tools/licences.sh GOOS GOARCH FOLDER.
# It holds the terms of every module in the program, most of which ask to travel with it.
set -eu
export LC_ALL=C # The order of modules and files is then the same everywhere.

modules=$(GOOS=$1 GOARCH=$2 CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/proxy)
mkdir -p "$3"
exec >"$3/THIRD_PARTY_LICENSES"

echo "tlsmedic includes Go's standard library (https://go.dev/LICENSE), and these modules."
printf '%s\n' "$modules" | sort -u | while read -r module version dir; do
	printf '\n==== %s %s ====\n\n' "$module" "$version"
	found=
	for terms in "$dir"/LICEN[CS]E* "$dir"/[Ll]icen[cs]e "$dir"/[Ll]icen[cs]e.txt "$dir"/[Ll]icen[cs]e.md "$dir"/COPY* "$dir"/NOTICE*; do
		if [ -f "$terms" ]; then
			cat "$terms"
			found=yes
		fi
	done
	if [ -z "$found" ]; then
		echo "$module has no licence file" >&2
		exit 1
	fi
done
