package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// parents makes the proxy try these in order. Nil is a direct connection.
func (w *world) parents(parents ...*url.URL) {
	w.config.Parents = through(parents...)
}

func through(parents ...*url.URL) func(context.Context, string, inspect.Target) ([]*url.URL, error) {
	return func(context.Context, string, inspect.Target) ([]*url.URL, error) { return parents, nil }
}

// link puts a gateway before w's lab, whose Config edit may change. Only the gateway can resolve the lab's names.
func (w *world) link(edit func(*Config)) *lab.DatagramPath {
	key := link.NewKey()
	w.config.LinkKeys = func() ([]byte, error) { return key, nil }
	config := w.config
	config.Observers = nil
	if edit != nil {
		edit(&config)
	}
	gateway, socket, served := New(config), lab.ListenUDP(), make(chan error)
	go func() { served <- gateway.ServeLink(socket) }()
	w.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), deadline)
		defer cancel()
		if err := gateway.Shutdown(ctx); <-served != nil || err != nil {
			w.Errorf("the gateway did not drain: %v", err)
		}
	})
	path := w.NewDatagramPath(socket.LocalAddr())
	w.config.Resolver = dnscheck.NewResolver(dnscheck.Config{Server: w.NewDNS().Addr, HostsFile: os.DevNull})
	w.parents(&url.URL{Scheme: link.Scheme, Host: path.Addr.String()})
	return path
}

var echoBody = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(must(io.ReadAll(r.Body))) })

// servePlainEcho returns the URL of a site with no TLS that gives each request's body back.
func (w *world) servePlainEcho() string {
	server, listener := &http.Server{Handler: echoBody}, w.Listen("127.0.0.9")
	go func() { _ = server.Serve(listener) }()
	w.Cleanup(func() { server.Close() })
	return "http://" + w.HostPort("plain.test") + "/"
}

func TestLinkCarriesAPOSTOnceThroughDamage(t *testing.T) {
	eachMode(t, func(w *world) {
		origin := w.Site(site, &lab.Origin{Handler: echoBody})
		w.link(nil).FlipEvery.Store(100_000)
		w.wantBody(request(http.MethodPost, w.URL(site, "/"), archive), archive)
		w.stop()
		findings := recorded[inspect.Finding](w)
		if len(origin.Requests()) != 1 || len(findings) == 0 || findings[0].Kind != inspect.DamagedPackets {
			w.Errorf("%d requests, %+v", len(origin.Requests()), findings)
		}
	})
}

func TestDamageBeyondTheGatewayIsHealedByInterception(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Handler: lab.File(archive), Link: lab.Once(lab.FlipDown, 1<<20)})
	path := w.link(nil)
	w.wantBody(w.get(site), archive)
	if f := w.wantFindings(want{kind: inspect.BadRecordMAC, outcome: inspect.Healed})[0]; f.Evidence.Gateway != path.Addr.String() {
		w.Errorf("%+v", f)
	}
}

func TestGatewaySteersAndTellsTheClient(t *testing.T) {
	w := newWorld(t, false)
	vault := w.Serve(&lab.Origin{IP: "10.1.0.4", Certificate: w.Root.Issue(lab.KeyVaultNames()...)})
	right := w.Site(blob, &lab.Origin{IP: "10.1.0.7"})
	w.DNS.Set(blob, lab.At(vault.IP, right.IP))
	w.link(nil)
	w.wantBody(w.get(blob), hello)
	w.wantFindings(want{kind: inspect.WrongCertificate, outcome: inspect.Healed, address: vault.IP})
}

func TestGatewaysFailureIsTheClientsOneFinding(t *testing.T) {
	t.Run("wrong certificate", func(t *testing.T) {
		w := newWorld(t, false)
		vault := w.Site(blob, &lab.Origin{Certificate: w.Root.Issue(lab.KeyVaultNames()...)})
		w.link(nil)
		w.wantAbort(w.get(blob), nil)
		w.wantFindings(want{kind: inspect.WrongCertificate, severity: inspect.Error, address: vault.IP})
	})
	for _, scheme := range []string{"https", "http"} {
		t.Run("no such name, "+scheme, func(t *testing.T) {
			w := newWorld(t, false)
			w.link(nil)
			if reply, _, err := fetch(w.transport(), request(http.MethodGet, scheme+"://gone.test/", nil)); err == nil && reply.StatusCode != http.StatusBadGateway {
				w.Error(reply.Status)
			}
			if f := w.wantFindings(want{kind: inspect.DNSFailure, cause: inspect.CauseNoSuchName})[0]; f.Evidence.Gateway == "" {
				w.Errorf("%+v", f)
			}
		})
	}
}

func TestGatewayKeepsItsRules(t *testing.T) {
	for reason, edit := range map[string]func(*Config){
		"--allow-to":        func(c *Config) { c.AllowTo = func(inspect.Target) bool { return false } },
		"--allow-from":      func(c *Config) { c.AllowFrom = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")} },
		"--max-connections": func(c *Config) { c.MaxConnections = -1 },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, false)
			origin := w.Site(site, &lab.Origin{})
			w.link(edit)
			for _, line := range []string{"CONNECT " + w.HostPort(site), "GET http://" + w.HostPort(site) + "/"} {
				if _, _, reply := w.send(line + " HTTP/1.0\r\n\r\n"); !strings.Contains(reply.Status, reason) || origin.Connections() > 0 {
					w.Errorf("%s: %s", line, reply.Status)
				}
			}
		})
	}
}

func TestGatewayNeitherDecryptsNorAsksForALogin(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{})
	w.link(func(c *Config) { c.Authenticate = func(_, _ string) bool { return false } })
	w.config.Intercept = nil
	w.wantBodyVia(w.tunnelled(), w.get(site), hello)
}

func TestLinkCarriesPlainHTTPToTheGatewaysParent(t *testing.T) {
	w := newWorld(t, false)
	address, parent := w.servePlainEcho(), w.NewParent(url.UserPassword("ci", "secret"))
	parent.DNS.Set("plain.test", lab.At("127.0.0.9"))
	w.link(func(c *Config) { c.Parents = through(parent.URL) })
	w.wantBody(request(http.MethodPost, address, archive), archive)
	w.wantFindings()
}

func TestLinkPassesHalfClosesAndResets(t *testing.T) {
	w := newWorld(t, false)
	w.DNS.Set(site, lab.At("127.0.0.9"))
	w.ServeTCP("127.0.0.9", func(conn *net.TCPConn) {
		said, _ := io.ReadAll(conn) // A probe that was connected for nothing may end in a reset.
		if string(said) == "reset" {
			_ = conn.SetLinger(0)
			return
		}
		_, _ = conn.Write(said)
	})
	w.link(nil)
	for said, answer := range map[string]string{"hello": "hello", "reset": ""} {
		conn, reader, _ := w.connect(site, said)
		_ = conn.CloseWrite()
		if got, err := io.ReadAll(reader); string(got) != answer || (err != nil) != (said == "reset") {
			w.Errorf("%s: %q, %v", said, got, err)
		}
	}
}

func TestWrongKeyIsNamedAndNeverGoesDirect(t *testing.T) {
	w := newWorld(t, false)
	origin, resolver := w.Site(site, &lab.Origin{}), w.config.Resolver
	path := w.link(nil)
	w.config.Resolver, w.config.LinkKeys = resolver, func() ([]byte, error) { return link.NewKey(), nil }
	w.parents(&url.URL{Scheme: link.Scheme, Host: path.Addr.String()}, nil)
	w.wantAbort(w.get(site), nil)
	if w.wantFindings(want{cause: inspect.CauseLinkKey}); origin.Connections() > 0 {
		w.Error("it went direct")
	}
}
