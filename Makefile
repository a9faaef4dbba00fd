VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BINDIR   ?= $(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin)
FUZZTIME ?= 30s
# The time of every file in a package. The last commit's, so that a rebuild is the same, or else the earliest that zip knows.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 315532800)

.PHONY: build install test e2e test-heavy test-clients test-parents test-windows firefox cluster image-test lint fuzz soak bench dist image clean help

build: ## Build bin/tlsmedic
	CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION)' -o bin/tlsmedic ./cmd/proxy

install: build ## Install it where "go install" would, or in BINDIR
	install -d '$(DESTDIR)$(BINDIR)'
	install -m 755 bin/tlsmedic '$(DESTDIR)$(BINDIR)/tlsmedic'

test: ## Run the tests that need only Go
	go test ./...

e2e: ## Run the tests that need other tools; each skips if its tool is missing
	go test -C internal/tools/e2e -count=1 ./...

test-heavy: ## Heal skopeo, the AWS CLI and Maven; needs those, and docker-registry
	go test -C internal/tools/e2e -count=1 -tags heavy -run 'Skopeo|AWS|Maven' ./green

test-clients: ## Run the clients' tests with Maven 3.9, Yarn 4, zsh, fish and pwsh, which must be on PATH
	go test -C internal/tools/e2e -count=1 -tags moreclients ./clients

test-parents: ## Log in to a real Squid by NTLM and Kerberos; needs Debian's squid, krb5-kdc, krb5-admin-server and krb5-user
	go test -C internal/tools/e2e -count=1 -tags parents ./parents

.PHONY: test-deploys
test-deploys: ## Deploy 50 times across a faulty link; needs Linux, terraform, pulumi, pulumi-language-yaml and azurite-blob
	go test -C internal/tools/e2e -count=1 -tags deploys -timeout 60m -parallel 4 -v ./applies

test-windows: ## Run the tests for Windows under Wine; needs wine, wine64 and binutils
	bash internal/tools/wine/test.sh

firefox: ## Test the page's selection and scrolling in Firefox
	go test -C internal/tools/e2e -count=1 -tags firefox -run Firefox -v ./browser

cluster: ## Apply the Kubernetes manifests to a real API server; needs etcd, kube-apiserver and kubectl
	go test -C internal/tools/e2e -count=1 -tags cluster -run '^TestCluster$$' -v ./deploy

image-test: ## Build the Dockerfile with buildah and run the result; needs root
	go test -C internal/tools/e2e -count=1 -tags image -run '^TestImage$$' -v ./deploy

lint: ## Run go vet and golangci-lint on both modules
	go vet ./...
	golangci-lint run
	cd internal/tools/e2e && golangci-lint run

fuzz: ## Run every fuzzer for FUZZTIME
	@set -e; for package in $$(go list ./...); do \
		tests=$$(go test -list '^Fuzz' $$package); \
		for fuzzer in $$(echo "$$tests" | grep '^Fuzz'); do \
			echo "$$package $$fuzzer"; \
			go test -run '^$$' -fuzz "^$$fuzzer$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $$package; \
		done; \
	done

soak: ## Send mixed requests under every kind of damage, and check each byte
	go run ./internal/tools/soak

bench: build ## Compare with whichever other proxies are installed, then run the Go benchmarks
	go run ./internal/tools/bench -bin bin/tlsmedic
	go test -run '^$$' -bench . -benchmem -p 1 ./...

# VERSION, respelt so that dpkg sorts it as git would: a pre-release before its release,
# later commits after it, and a commit with no tag before them all.
DEB_VERSION = $(shell echo '$(VERSION)' | sed -E -e '/^v?[0-9]+(\.[0-9]+)+(-|$$)/!s/^/0~/' -e 's/^v//' \
	-e '/^0~/!s/-([0-9]+-g[0-9a-f]+(-dirty)?|dirty)$$/+\1/' -e 's/^([0-9.]+)-/\1~/' -e 'y/-/./')
# GNU's date, or else BSD's.
FILE_TIME = $(shell date -u -d '@$(SOURCE_DATE_EPOCH)' +%FT%TZ 2>/dev/null || date -u -r '$(SOURCE_DATE_EPOCH)' +%FT%TZ)

dist: ## Write reproducible archives, .deb files and checksums to dist/; needs GoReleaser
	@echo '$(VERSION)' | grep -Eqx '[0-9A-Za-z][0-9A-Za-z.+-]*' || { echo 'a version may hold only letters, digits and . + -, as in v1.2.0-rc.1' >&2; exit 1; }
	umask 022 && TZ=UTC VERSION='$(VERSION)' DEB_VERSION='$(DEB_VERSION)' SOURCE_DATE_EPOCH='$(SOURCE_DATE_EPOCH)' FILE_TIME='$(FILE_TIME)' \
		goreleaser release --snapshot --clean

image: ## Build the container image, as tlsmedic:dev
	docker build --build-arg VERSION='$(VERSION)' --tag tlsmedic:dev .

clean: ## Remove bin/ and dist/
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
