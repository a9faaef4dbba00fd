package proxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// These addresses are only labels: the lab's Dial leads them to loopback.
const (
	vaultIP, tableIP, blobIP = "10.1.0.4", "10.1.0.5", "10.1.0.7"
	publicIP                 = "203.0.113.7"
)

// azure starts three services, and fails the test if a request reaches a wrong one.
func (w *world) azure() {
	misled := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { w.Error("a request reached the wrong service") })
	w.Serve(&lab.Origin{IP: vaultIP, Certificate: w.Root.Issue(lab.KeyVaultNames()...), Handler: misled})
	w.Serve(&lab.Origin{IP: tableIP, Certificate: w.Root.Issue(lab.StorageNames("table")...), Handler: misled})
	for _, ip := range []string{blobIP, publicIP} {
		w.Serve(&lab.Origin{IP: ip, Certificate: w.Root.Issue(lab.StorageNames("blob")...)})
	}
}

func (w *world) reference(ips ...string) *lab.DNS {
	second := w.NewDNS()
	second.Set(blob, lab.At(ips...))
	w.config.Reference = dnscheck.NewResolver(dnscheck.Config{Server: second.Addr, Reference: true})
	return second
}

func (w *world) wantWrongName(transport *http.Transport) {
	w.Helper()
	if _, _, err := fetch(transport, w.get(blob)); !errors.As(err, new(x509.HostnameError)) {
		w.Fatalf("want the error that the client gets with no proxy, got %.200v", err)
	}
}

func TestSteersPastWrongCertificates(t *testing.T) {
	healed := func(ip string) want {
		return want{kind: inspect.WrongCertificate, severity: inspect.Warning, outcome: inspect.Healed, address: ip}
	}
	for name, setUp := range map[string]func(*world){
		"rest of the answer": func(w *world) { w.DNS.Set(blob, lab.At(vaultIP, "10.1.0.99", tableIP, blobIP)) },
		"fresh look-ups":     func(w *world) { w.DNS.Set(blob, lab.At(vaultIP), lab.At(tableIP), lab.At(blobIP)) },
		"reference resolver": func(w *world) { w.DNS.Set(blob, lab.At(vaultIP)); w.reference(tableIP, blobIP) },
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(w *world) {
				w.azure()
				setUp(w)
				for range 3 { // The later clients go straight to the good address.
					w.wantBody(w.get(blob), hello)
				}
				e := w.wantFindings(healed(vaultIP), healed(tableIP))[0].Evidence
				if e.ExpectedService != "azure-blob" || e.ServedService != "azure-key-vault" || e.BetterAddress != blobIP || e.Resolver != w.DNS.Addr {
					w.Errorf("%+v", e)
				}
				w.wantResults(inspect.ResultOK, inspect.ResultOK, inspect.ResultOK)
			})
		})
	}
}

func TestSteersACrowdThroughRotatingAnswers(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.DNS.Set(blob, lab.At(vaultIP), lab.At(tableIP), lab.At(blobIP))
		transport := w.transport()
		var crowd sync.WaitGroup
		for range 30 {
			crowd.Go(func() {
				if _, _, err := fetch(transport, w.get(blob)); err != nil {
					w.Errorf("%.200v", err)
				}
			})
		}
		crowd.Wait()
	})
}

func TestNamesWhyItCouldNotSteer(t *testing.T) {
	for obstacle, setUp := range map[inspect.Obstacle]func(*world){
		inspect.ObstacleNoBetterAddress: func(w *world) {
			w.Serve(&lab.Origin{IP: middleIP, Certificate: lab.NewAuthority("Stranger").Issue(blob)})
			w.DNS.Set(blob, lab.At(vaultIP, middleIP))
		},
		inspect.ObstacleObserveOnly:   func(w *world) { w.DNS.Set(blob, lab.At(vaultIP, blobIP)); w.config.ObserveOnly = true },
		inspect.ObstacleWouldGoPublic: func(w *world) { w.DNS.Set(blob, lab.At(vaultIP)); w.reference(publicIP) },
		inspect.ObstaclePinned: func(w *world) {
			hosts := filepath.Join(w.TempDir(), "hosts")
			if err := os.WriteFile(hosts, []byte(vaultIP+" "+blob+"\n"), 0o600); err != nil {
				w.Fatal(err)
			}
			w.config.Resolver = dnscheck.NewResolver(dnscheck.Config{Server: w.DNS.Addr, HostsFile: hosts})
			w.DNS.Set(blob, lab.At(blobIP))
			w.reference(blobIP)
		},
	} {
		t.Run(string(obstacle), func(t *testing.T) {
			eachMode(t, func(w *world) {
				w.azure()
				setUp(w)
				w.wantWrongName(w.tunnelled())
				w.wantFindings(want{kind: inspect.WrongCertificate, severity: inspect.Error, obstacle: obstacle, address: vaultIP})
				w.wantResults(inspect.ResultWrongCertificate)
			})
		})
	}
}

func TestPrivateStaysPrivateWithinOneAnswer(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At(vaultIP, publicIP))
	w.wantWrongName(w.transport())
	w.wantFindings(want{obstacle: inspect.ObstacleWouldGoPublic})
}

func TestPublicFallbackWhenAllowed(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At(vaultIP))
	w.reference(publicIP)
	w.config.AllowPublicFallback = true
	w.wantBody(w.get(blob), hello)
}

func TestReferenceIsAskedOnlyAfterAFailure(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At(blobIP))
	second := w.reference(publicIP)
	w.wantBody(w.get(blob), hello)
	if w.wantFindings(); second.Queries(blob) > 0 {
		t.Error("the reference resolver was asked")
	}
}

func TestReferenceStandsInForAResolverThatIsDownButNotForOneThatSaysNo(t *testing.T) {
	for rcode, heals := range map[int]bool{dns.RcodeServerFailure: true, dns.RcodeNameError: false} {
		t.Run(dns.RcodeToString[rcode], func(t *testing.T) {
			w := newWorld(t, false)
			w.azure()
			w.DNS.Tamper(func(reply *dns.Msg, _ string) bool { reply.Rcode = rcode; return true })
			w.reference(vaultIP, blobIP)
			_, _, err := fetch(w.transport(), w.get(blob))
			f := w.wantFindings(want{kind: inspect.DNSFailure})[0]
			if (err == nil) != heals || (f.Outcome == inspect.Healed) != heals || !slices.Equal(f.Evidence.SecondOpinion, []string{vaultIP, blobIP}) {
				t.Errorf("%v, %+v", err, f)
			}
		})
	}
}

func TestSteersPastAnExpiredCertificate(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.Serve(&lab.Origin{IP: middleIP, Certificate: w.Root.IssueWith(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }, blob)})
	w.DNS.Set(blob, lab.At(middleIP, blobIP))
	w.wantBody(w.get(blob), hello)
	w.wantFindings(want{kind: inspect.ExpiredCertificate, outcome: inspect.Healed})
}

func TestMovesAHandshakeThatFails(t *testing.T) {
	t.Parallel()
	for cause, misbehave := range map[inspect.Cause]func(*net.TCPConn){
		inspect.CauseReset:       func(c *net.TCPConn) { _, _ = c.Read(make([]byte, 1)); _ = c.SetLinger(0) },
		inspect.CauseCut:         func(c *net.TCPConn) { _ = c.CloseWrite(); _, _ = io.Copy(io.Discard, c) },
		inspect.CauseSilent:      func(c *net.TCPConn) { _, _ = io.Copy(io.Discard, c) },
		inspect.CauseServerAlert: func(c *net.TCPConn) { _, _ = c.Read(make([]byte, 4096)); _, _ = c.Write([]byte{21, 3, 3, 0, 2, 2, 80}) },
	} {
		t.Run(string(cause), func(t *testing.T) {
			eachMode(t, func(w *world) {
				w.azure()
				w.ServeTCP(middleIP, misbehave)
				w.DNS.Set(blob, lab.At(middleIP, blobIP))
				w.wantBody(w.get(blob), hello)
				w.wantFindings(want{kind: inspect.HandshakeFailed, cause: cause, remedy: inspect.RemedyOtherAddress, address: middleIP})
			})
		})
	}
}

func TestMovesBetweenAddressFamilies(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.ServeTCP("fd00::8", func(c *net.TCPConn) { _ = c.SetLinger(0) })
		w.DNS.Set(blob, lab.At("fd00::8"), lab.At("fd00::8", blobIP))
		w.wantBody(w.get(blob), hello)
		w.wantFindings(want{kind: inspect.HandshakeFailed, outcome: inspect.Healed, address: "fd00::8"})
	})
}

func TestReconnectsToTheOnlyAddress(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.config.NoProbe = func(inspect.Target) bool { return true }
	var seen atomic.Int32
	w.forward(blobIP, func(*net.TCPConn, []byte) bool { return seen.Add(1) > 1 })
	w.DNS.Set(blob, lab.At(middleIP))
	w.wantBody(w.get(blob), hello)
	if w.wantFindings(want{kind: inspect.HandshakeFailed, remedy: inspect.RemedyReconnect}); seen.Load() != 2 {
		t.Errorf("%d connections, although probes are off", seen.Load())
	}
}

func TestSlowServerStillWins(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.forward(blobIP, func(*net.TCPConn, []byte) bool {
			select {
			case <-time.After(silence + silence/4):
			case <-w.Context().Done():
			}
			return true
		})
		w.DNS.Set(blob, lab.At(middleIP))
		transport := w.transport()
		transport.TLSClientConfig.RootCAs.AddCert(w.Root.Signer.Leaf)
		w.wantBodyVia(transport, w.get(blob), hello)
		w.wantFindings()
	})
}

func TestRefusedAddressInAnAnswerIsNoFinding(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At("10.1.0.99", blobIP))
	w.wantBody(w.get(blob), hello)
	w.wantFindings()
}

func TestOtherSNIIsNeverSteered(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.DNS.Set("other.test", lab.At(vaultIP, blobIP))
		transport := w.tunnelled()
		transport.TLSClientConfig.ServerName = blob
		if _, _, err := fetch(transport, w.get("other.test")); err == nil {
			w.Error("the client was steered")
		}
		found := w.wantFindings(want{kind: inspect.WrongCertificate, obstacle: inspect.ObstacleOtherSNI}, want{kind: inspect.SNIMismatch})
		if !strings.Contains(found[1].Summary, blob) {
			w.Error(found[1].Summary)
		}
	})
}

func TestEarlyDataGoesToOneServerUntouched(t *testing.T) {
	eachMode(t, func(w *world) {
		client, server := net.Pipe()
		go tls.Client(client, &tls.Config{ServerName: site}).Handshake() //nolint:errcheck // Only its hello is wanted.
		flight := make([]byte, 4096)
		flight = append(flight[:must(server.Read(flight))], "\x17\x03\x03\x00\x05EARLY"...)
		server.Close()

		got := make(chan bool, 1)
		w.forward("", func(_ *net.TCPConn, first []byte) bool {
			if bytes.Equal(first, flight) {
				got <- true
			}
			return false
		})
		second := w.Serve(&lab.Origin{IP: "10.1.0.9", Certificate: w.Root.Issue(site)})
		w.DNS.Set(site, lab.At(middleIP, second.IP))
		conn, reader, _ := w.connect(site, string(flight))
		_, err := reader.ReadByte()
		conn.Close() // as a client would; Wine may show the reset as an orderly end, which leaves the tunnel half open
		if err == nil || !<-got || second.Connections() > 0 {
			w.Errorf("%v, and the second server had %d connections", err, second.Connections())
		}
		w.wantFindings(want{kind: inspect.HandshakeFailed, obstacle: inspect.ObstacleEarlyData})
	})
}

func TestLargeHelloIsNamed(t *testing.T) {
	eachMode(t, func(w *world) {
		w.azure()
		w.forward(blobIP, func(_ *net.TCPConn, first []byte) bool { return len(first) < 1300 })
		w.DNS.Set(blob, lab.At(middleIP))
		w.wantAbort(w.get(blob), nil)
		small := w.transport()
		small.TLSClientConfig.CurvePreferences = []tls.CurveID{tls.X25519}
		small.TLSClientConfig.RootCAs.AddCert(w.Root.Signer.Leaf)
		w.wantBodyVia(small, w.get(blob), hello)
		if f := w.wantFindings(want{kind: inspect.LargeHelloDropped, severity: inspect.Error})[0]; f.Evidence.HelloSize < 1300 {
			w.Errorf("%+v", f.Evidence)
		}
	})
}
