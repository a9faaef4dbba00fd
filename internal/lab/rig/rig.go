// Package rig puts the real proxy in front of a [lab.Lab], inside this process.
// The demo, the soak and the tests of real libraries share it.
package rig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// drainLimit is far more than connections need to end once their clients have left.
const drainLimit = 5 * time.Second

// A Proxy is a running proxy that can reach nothing but its lab.
type Proxy struct {
	*proxy.Server
	URL *url.URL
	// Roots holds the proxy's own root if it intercepts, and else the lab's. It
	// never holds both, so a client that is content proves which way it was served.
	Roots *x509.CertPool

	served chan error
}

// Start serves config, with the lab's DNS, root and routes, on a spare port of
// 127.0.0.1. It decrypts the hosts in intercept. The caller must stop it.
func Start(l *lab.Lab, config proxy.Config, intercept ...string) (*Proxy, error) {
	p := &Proxy{Roots: l.Root.Pool(), served: make(chan error, 1)}
	config.Resolver = dnscheck.NewResolver(dnscheck.Config{Server: l.DNS.Addr, HostsFile: os.DevNull, ResolvConf: os.DevNull})
	config.Roots, config.Dial = l.Root.Pool, l.Dial
	if len(intercept) > 0 {
		authority, err := ca.New(ca.Scope{Hosts: intercept}, time.Now())
		if err != nil {
			return nil, err
		}
		config.Signer = authority.Signer
		config.Intercept = func(t inspect.Target) bool { return slices.Contains(intercept, t.Host) }
		p.Roots = x509.NewCertPool()
		p.Roots.AppendCertsFromPEM(authority.RootPEM)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p.Server, p.URL = proxy.New(config), &url.URL{Scheme: "http", Host: listener.Addr().String()}
	go func() { p.served <- p.Serve(listener) }()
	return p, nil
}

// Transport returns a new transport that goes through p, whatever the environment says.
func (p *Proxy) Transport() *http.Transport {
	return &http.Transport{
		Proxy:              http.ProxyURL(p.URL),
		TLSClientConfig:    &tls.Config{RootCAs: p.Roots},
		ForceAttemptHTTP2:  true,
		DisableCompression: true,
	}
}

// Stop ends the proxy. Every record has been observed when it returns.
func (p *Proxy) Stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	return errors.Join(p.Shutdown(ctx), <-p.served)
}
