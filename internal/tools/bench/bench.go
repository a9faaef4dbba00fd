//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// A mode is what a proxy does with TLS.
type mode string

const (
	tunnel    mode = "tunnel"
	intercept mode = "intercept"
)

func (m mode) String() string { return string(m) }

// originHost is the one name that every peer can resolve with no DNS.
const originHost = "localhost"

// A bench is the origin, and the files that proxies need to reach it.
type bench struct {
	options
	out io.Writer
	lab *lab.Lab
	dir string
	// roots is the origin's CA. signer is a CA and its key, for peers that make none themselves.
	roots, signer string
	// environment is added to that of every command.
	environment []string
}

func newBench(out io.Writer, o options) (*bench, error) {
	dir, err := os.MkdirTemp("", "tlsmedic-bench-")
	if err != nil {
		return nil, err
	}
	b := &bench{options: o, out: out, lab: lab.New(), dir: dir, roots: filepath.Join(dir, "roots.pem"), signer: filepath.Join(dir, "signer.pem")}
	b.lab.Site(originHost, &lab.Origin{Handler: sized()})

	signer := lab.NewAuthority("Bench Peer CA")
	key, err := x509.MarshalPKCS8PrivateKey(signer.Signer.PrivateKey)
	// Squid gives up root before it reads these, and nothing trusts this key.
	err = errors.Join(err, os.Chmod(dir, 0o755),
		os.WriteFile(b.roots, b.lab.Root.PEM(), 0o644),
		os.WriteFile(b.signer, append(signer.PEM(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o644))
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bench) close() {
	b.lab.Close()
	os.RemoveAll(b.dir)
}

// modeOf tells from the certificate that a client got what the proxy really did.
func (b *bench) modeOf(conn *tls.Conn) mode {
	if conn.ConnectionState().PeerCertificates[0].Issuer.CommonName == b.lab.Root.Signer.Leaf.Subject.CommonName {
		return tunnel
	}
	return intercept
}

// sized answers "/N" with N bytes, and with the headers of an object store, so that tlsmedic stands ready to resume.
func sized() http.Handler {
	block := lab.Bytes(1, 1<<20)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		left, _ := strconv.ParseInt(r.URL.Path[1:], 10, 64)
		header := w.Header()
		header.Set("Content-Length", strconv.FormatInt(left, 10))
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Etag", `"v1"`)
		for left > 0 {
			n, err := w.Write(block[:min(left, int64(len(block)))])
			left -= int64(n)
			if err != nil {
				return
			}
		}
	})
}
