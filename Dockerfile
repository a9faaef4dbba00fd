# The build runs on the builder's own platform and cross-compiles, so other platforms need no emulator.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/usr/local/bin/tlsmedic ./cmd/proxy
RUN mkdir -p /out/etc/ssl/certs /out/usr/share/doc/tlsmedic /out/tmp /empty/tlsmedic && chmod 1777 /out/tmp && \
    cp /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ && \
    cp LICENSE /out/usr/share/doc/tlsmedic/ && \
    echo 'tlsmedic:x:65532:65532::/var/lib/tlsmedic:/sbin/nologin' >/out/etc/passwd

FROM scratch
COPY --from=build /out /
COPY --from=build --chown=65532:65532 /empty /var/lib
USER 65532:65532
ENV PATH=/usr/local/bin TLSMEDIC_STATE_DIR=/var/lib/tlsmedic
# Both listen on loopback, as a sidecar needs, unless TLSMEDIC_LISTEN and TLSMEDIC_ADMIN say otherwise.
EXPOSE 8899 9899
HEALTHCHECK CMD ["tlsmedic", "health"]
ENTRYPOINT ["tlsmedic"]
CMD ["serve"]
