package experiment

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const site = "files.test"

// helloOf returns what a Go client sends first, after edit has changed its settings.
func helloOf(edit func(*tls.Config)) []byte {
	config := &tls.Config{ServerName: site, NextProtos: []string{"http/1.1"}}
	if edit != nil {
		edit(config)
	}
	near, far := net.Pipe()
	defer far.Close()
	go tls.Client(near, config).Handshake() //nolint:errcheck // It fails when the pipe closes.
	data := make([]byte, 4<<10)
	n, _ := far.Read(data)
	return data[:n]
}

func serverAt(l *lab.Lab, ip string, client func(*tls.Config)) Server {
	return Server{
		Dial: func(ctx context.Context, _ bool) (net.Conn, error) {
			return l.Dial(ctx, netip.MustParseAddrPort(l.HostPort(ip)))
		},
		Probe: inspect.Probe{Name: site, Roots: l.Root.Pool()},
		Hello: helloOf(client),
	}
}

// refusing makes a server fail the hellos that it dislikes.
func refusing(dislikes func(*tls.ClientHelloInfo) bool) func(*tls.Config) {
	return func(c *tls.Config) {
		c.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if dislikes(hello) {
				return nil, errors.New("refused")
			}
			return nil, nil
		}
	}
}

func TestRefusedHello(t *testing.T) {
	const alert, reset = inspect.CauseServerAlert, inspect.CauseReset
	tls12 := func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }
	byName := refusing(func(h *tls.ClientHelloInfo) bool { return h.ServerName == site })
	var hellos atomic.Int32
	for name, c := range map[string]struct {
		server, client func(*tls.Config)
		cause          inspect.Cause
		want           string
	}{
		"TLS 1.0 only": {func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS10, tls.VersionTLS10 }, nil, alert, "old_server TLS 1.0"},
		"TLS 1.3 only": {func(c *tls.Config) { c.MinVersion = tls.VersionTLS13 }, tls12, alert, "old_client TLS 1.3"},
		"an old cipher": {func(c *tls.Config) {
			c.MaxVersion, c.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256}
		}, nil, alert, "no_shared_cipher TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256"},
		"another curve": {
			func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.CurveP521} },
			func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} }, alert, "no_shared_group P-521",
		},
		"another protocol": {nil, func(c *tls.Config) { c.NextProtos = []string{"h2"} }, alert, "no_shared_alpn"},
		"no TLS 1.3":       {refusing(func(h *tls.ClientHelloInfo) bool { return slices.Contains(h.SupportedVersions, tls.VersionTLS13) }), nil, reset, "tls13_intolerance"},
		"no post-quantum":  {refusing(func(h *tls.ClientHelloInfo) bool { return slices.Contains(h.SupportedCurves, tls.X25519MLKEM768) }), nil, reset, "large_hello_dropped"},
		"no name": {func(c *tls.Config) {
			certificate := c.Certificates[0]
			c.Certificates, c.GetCertificate = nil, func(h *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if h.ServerName == "" {
					return nil, errors.New("no name")
				}
				return &certificate, nil
			}
		}, func(c *tls.Config) {
			// A wider offer of groups gets a HelloRetryRequest before the server looks at the name.
			c.ServerName, c.CurvePreferences = "127.0.0.1", []tls.CurveID{tls.X25519}
		}, alert, "needs_sni"},
		"an unknown name": {byName, nil, alert, "unknown_name"},
		"a filtered name": {byName, nil, reset, "name_filtered"},
		"no hello at all": {refusing(func(*tls.ClientHelloInfo) bool { return true }), nil, reset, "no_hello_works"},
		"well again":      {nil, nil, reset, "not_repeated"},
		"well again soon": {refusing(func(*tls.ClientHelloInfo) bool { return hellos.Add(1) == 1 }), nil, reset, "not_repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			l := lab.Start(t)
			origin := l.Site(site, &lab.Origin{TLS: c.server})
			r := serverAt(l, origin.IP, c.client).RefusedHello(t.Context(), c.cause)
			if got := strings.TrimSpace(string(r.Kind) + string(r.Reason) + " " + r.Observed); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if origin.Connections() > 18 || len(origin.Requests()) > 0 {
				t.Errorf("%d connections and %d requests", origin.Connections(), len(origin.Requests()))
			}
		})
	}
}

func TestAnswerThatIsNotTLS(t *testing.T) {
	for answer, want := range map[string]inspect.Diagnosis{
		"HTTP/1.1 400 Bad Request\r\n\r\n":                  {Reason: inspect.ReasonPlainHTTP},
		"HTTP/1.0 302 Found\r\nLocation: /?token=1\r\n\r\n": {Reason: inspect.ReasonHTTPFilter, Observed: "302"},
		"SSH-2.0-OpenSSH_9.2\r\n":                           {Reason: inspect.ReasonOtherProtocol, Observed: "SSH"},
		"secret":                                            {},
	} {
		l := lab.Start(t)
		l.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
			_, _ = io.WriteString(conn, answer)
			_, _ = io.Copy(io.Discard, conn)
		})
		if got := serverAt(l, "127.0.0.1", nil).RefusedHello(t.Context(), inspect.CauseNotTLS); got.Diagnosis != want {
			t.Errorf("%q: %+v", answer, got)
		}
	}
}

// narrowPath loses a large write, unless the connection has small segments.
type narrowPath struct{ net.Conn }

func (p narrowPath) Write(data []byte) (int, error) {
	if len(data) > 1400 {
		return len(data), nil
	}
	return p.Conn.Write(data)
}

func TestSmallSegmentsTellABlackHoleFromAFirewall(t *testing.T) {
	for name, c := range map[string]struct {
		loses     func(small bool) bool
		want      string
		blackHole bool
	}{
		"black hole": {func(small bool) bool { return !small }, "path_mtu", true},
		"firewall":   {func(bool) bool { return true }, "large_hello_dropped", false},
		"sound path": {func(bool) bool { return false }, "not_repeated", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Start(t)
			s := serverAt(l, l.Site(site, &lab.Origin{}).IP, nil)
			dial := s.Dial
			s.Dial = func(ctx context.Context, small bool) (net.Conn, error) {
				conn, err := dial(ctx, small)
				if err == nil && c.loses(small) {
					conn = narrowPath{conn}
				}
				return conn, err
			}
			if r := s.RefusedHello(t.Context(), inspect.CauseSilent); string(r.Kind)+string(r.Reason) != c.want {
				t.Errorf("got %+v", r)
			}
			if s.LargePackets(t.Context()).Found() != c.blackHole {
				t.Errorf("want a black hole: %v", c.blackHole)
			}
		})
	}
}

func TestObjection(t *testing.T) {
	h, _ := parseHello(helloOf(nil))
	for want, edit := range map[inspect.Reason]func(*flight){
		"":                                func(*flight) {},
		inspect.ReasonOldServer:           func(f *flight) { f.version = tls.VersionTLS11 },
		inspect.ReasonLegacyRenegotiation: func(f *flight) { f.secureRenegotiation = false },
		inspect.ReasonWeakDH:              func(f *flight) { f.dhBits = 1024 },
		inspect.ReasonSHA1Handshake:       func(f *flight) { f.signature = uint16(tls.PKCS1WithSHA1) },
		inspect.ReasonNoEMS:               func(f *flight) { f.ems = false },
	} {
		l := lab.Start(t)
		origin := l.Site(site, &lab.Origin{TLS: func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }})
		f := serverAt(l, origin.IP, nil).send(t.Context(), h)
		edit(&f)
		if got := objection(h, f, true); got.Reason != want || !f.answered {
			t.Errorf("got %+v from %+v, want %q", got, f, want)
		}
	}
}

func TestClientRefused(t *testing.T) {
	l := lab.Start(t)
	right, wrong := l.Root.Issue(site), l.Root.Issue("other.test")
	var handshakes atomic.Int32
	varying := l.Site(site, &lab.Origin{TLS: func(c *tls.Config) {
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if handshakes.Add(1)%5 == 0 {
				return &wrong, nil
			}
			return &right, nil
		}
	}})
	misused := l.Site(site, &lab.Origin{Certificate: l.Root.IssueWith(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }, site)})
	sound := l.Site(site, &lab.Origin{})
	for _, c := range []struct {
		origin *lab.Origin
		alert  tls.AlertError
		want   inspect.Reason
	}{
		{varying, 0, inspect.ReasonCertificateVaries},
		{misused, 43, inspect.ReasonKeyUsage},
		{misused, inspect.AlertUnknownCA, inspect.ReasonClientDistrusts},
		{sound, 0, inspect.ReasonClientDistrusts},
		{sound, 40, ""},
	} {
		if got := serverAt(l, c.origin.IP, nil).ClientRefused(t.Context(), c.alert); got.Reason != c.want {
			t.Errorf("after the alert %q: got %+v, want %q", c.alert, got, c.want)
		}
	}
}

func TestRequiresClientCertificate(t *testing.T) {
	l := lab.Start(t)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for auth, want := range map[tls.ClientAuthType]bool{tls.RequestClientCert: false, tls.RequireAnyClientCert: true} {
			origin := l.Site(site, &lab.Origin{TLS: func(c *tls.Config) { c.ClientAuth, c.MaxVersion = auth, version }})
			if serverAt(l, origin.IP, nil).WithoutClientCertificate(t.Context()).Found() != want {
				t.Errorf("%s with %s: want %v", tls.VersionName(version), auth, want)
			}
		}
	}
}

// Every variation of any hello is a hello, and none can resume the client's session.
func FuzzVariations(f *testing.F) {
	f.Add(helloOf(func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} }))
	f.Fuzz(func(t *testing.T, records []byte) {
		h, ok := parseHello(records)
		if !ok {
			return
		}
		for _, v := range variationsOf(h, site, "b.test") {
			record, err := v.hello.fresh().marshal(tls.VersionTLS10)
			if _, ok := parseHello(record); err == nil && !ok || v.hello.has(extensionPreSharedKey) || v.hello.has(extensionEarlyData) {
				t.Errorf("%s: %x", v.reason, record)
			}
			v.conclude(h, flight{}, inspect.CauseReset)
		}
	})
}

// More bytes never take back an answer.
func FuzzFlight(f *testing.F) {
	serverHello := "\x02\x00\x00\x26\x03\x03" + strings.Repeat("r", randomSize) + "\x00\x00\x9e\x00"
	f.Add([]byte("\x16\x03\x03\x00\x2e"+serverHello+"\x0e\x00\x00\x00"), []byte("\x15\x03\x03\x00\x02\x02\x28"))
	f.Fuzz(func(t *testing.T, data, more []byte) {
		first, _ := parseFlight(data)
		second, over := parseFlight(slices.Concat(data, more))
		if first.answered && (!over || !second.answered || first.suite != second.suite) {
			t.Errorf("%+v became %+v", first, second)
		}
	})
}
