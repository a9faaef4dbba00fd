package browser

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	blob     = "acct.blob.core.windows.net"
	vault    = "kv1.vault.azure.net"
	assets   = "release-assets.githubusercontent.com"
	registry = "registry.terraform.io"
	login    = "login.microsoftonline.com"
)

// incidents sends a deploy through the real proxy to the lab, where one
// download is damaged and a blob host leads to a key vault.
func incidents(t *testing.T, s *site) {
	l := lab.Start(t)
	l.Site(registry, &lab.Origin{IP: "192.0.2.10", HTTP2: true, Handler: lab.File(lab.Bytes(1, 9000))})
	l.Site(login, &lab.Origin{IP: "192.0.2.20", Handler: lab.File(lab.Bytes(2, 1500))})
	l.Site(assets, &lab.Origin{IP: "192.0.2.30", HTTP2: true, Handler: lab.File(lab.Bytes(3, 8<<20)), Link: lab.Once(lab.FlipDown, 3<<20)})
	l.Site(vault, &lab.Origin{IP: "10.1.0.4", Certificate: l.Root.Issue(lab.KeyVaultNames()...)})
	l.DNS.Set(blob, lab.Answer{Chain: []string{"acct.privatelink.blob.core.windows.net"}, IPs: []string{"10.1.0.4"}})

	client, server := throughProxy(t, l, s)
	seconds := 1
	if *screenshots != "" {
		seconds = 40 // to fill the timeline
	}
	for second := range seconds {
		hosts := []string{registry, login, vault, registry, login, registry, registry}[:3+second*second%11%5]
		if second == seconds/3 {
			hosts = append(hosts, assets)
		}
		if second == seconds*3/4 {
			hosts = append(hosts, blob)
		}
		for _, host := range hosts {
			if err := fetch(client, host); (err != nil) != (host == blob) {
				t.Fatalf("%s: %v", host, err)
			}
		}
		if *screenshots != "" {
			time.Sleep(time.Second)
		}
	}
	if err := server.Shutdown(t.Context()); err != nil { // Now every record is in.
		t.Fatal(err)
	}
}

// throughProxy returns a new proxy that reports to s and reaches only the lab, and a client of it.
func throughProxy(t *testing.T, l *lab.Lab, s *site) (*http.Client, *proxy.Server) {
	authority, err := ca.New(ca.Scope{Hosts: []string{assets}}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := proxy.New(proxy.Config{
		Observers: []proxy.Observer{s.Collector},
		Resolver:  dnscheck.NewResolver(dnscheck.Config{Server: l.DNS.Addr}),
		Roots:     l.Root.Pool,
		Dial:      l.Dial,
		Intercept: func(target inspect.Target) bool { return target.Host == assets },
		Signer:    authority.Signer,
	})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })

	roots := l.Root.Pool()
	roots.AppendCertsFromPEM(authority.RootPEM)
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		Proxy:             http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}),
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2: true,
		DisableKeepAlives: true,
	}}, server
}

func fetch(client *http.Client, host string) error {
	resp, err := client.Get("https://" + host + "/")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
