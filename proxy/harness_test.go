package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // Most tests wait, so the default need not follow the cores.
	goleak.VerifyTestMain(m)
}

const (
	site = "files.test"
	blob = "acct.blob.core.windows.net"
	// deadline ends a test that hangs. Nothing that passes comes near it.
	deadline = time.Minute
	// moment is the unit of a peer that is slow on purpose. No test may depend on what the proxy gets done in one.
	moment  = 50 * time.Millisecond
	silence = steer.Silence
)

func discardLog() *log.Logger { return log.New(io.Discard, "", 0) }

var (
	archive = lab.Bytes(1, 2<<20)
	hello   = []byte("hello")
)

// A world is a lab, a proxy in it, and all that the proxy has recorded.
type world struct {
	testing.TB
	*lab.Lab
	config Config
	server *Server
	addr   string
	ca     *ca.Authority
	// skipped is how far the clock of the proxy's handshakes and tunnels is ahead.
	skipped atomic.Int64

	mu      sync.Mutex
	records []inspect.Record
}

// newWorld returns a world whose proxy starts with the first client, so that a test can edit config until then.
func newWorld(t testing.TB, intercept bool) *world {
	if parallel, ok := t.(*testing.T); ok {
		parallel.Parallel()
	}
	return quietWorld(t, intercept)
}

func quietWorld(t testing.TB, intercept bool) *world {
	w := &world{TB: t, Lab: lab.Start(t)}
	w.config = Config{
		Observers: []Observer{w}, Roots: w.Root.Pool, Dial: w.Dial,
		Resolver: dnscheck.NewResolver(dnscheck.Config{Server: w.DNS.Addr}),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the proxy has found %+v", recorded[inspect.Finding](w))
		}
	})
	if intercept {
		w.ca = must(ca.New(ca.Scope{All: true}, time.Now()))
		w.config.Signer, w.config.Intercept = w.ca.Signer, func(inspect.Target) bool { return true }
	}
	return w
}

func eachMode(t *testing.T, test func(w *world)) {
	t.Parallel()
	t.Run("tunnel", func(t *testing.T) { test(newWorld(t, false)) })
	t.Run("intercept", func(t *testing.T) { test(newWorld(t, true)) })
}

// eachProtocol intercepts.
func eachProtocol(t *testing.T, test func(w *world, http2 bool)) {
	t.Parallel()
	t.Run("http1", func(t *testing.T) { test(newWorld(t, true), false) })
	t.Run("http2", func(t *testing.T) { test(newWorld(t, true), true) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) Observe(record inspect.Record) {
	if notice, ok := record.(inspect.Notice); ok && notice.Reason == "panic" && !strings.Contains(notice.Detail, "on purpose") {
		w.Errorf("the proxy panicked: %s", notice.Detail)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.records = append(w.records, record)
}

// proxy returns the proxy's address.
func (w *world) proxy() string {
	if w.server == nil {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		w.server, w.addr = newServer(w.config, w.now), listener.Addr().String()
		served := make(chan error)
		go func() { served <- w.server.Serve(listener) }()
		w.Cleanup(func() {
			if w.stop(); <-served != nil {
				w.Error("Serve failed")
			}
		})
	}
	return w.addr
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.skipped.Load())) }

// skip lets d pass at once for the proxy's handshakes and tunnels.
func (w *world) skip(d time.Duration) { w.skipped.Add(int64(d)) }

// stop shuts the proxy down, so that every record is in.
func (w *world) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	_ = w.server.Shutdown(ctx)
	lab.Eventually(w, 0, w.server.Connections)
}

// trust holds only the proxy's CA if it intercepts, so that a tunnel cannot pass for that.
func (w *world) trust() *tls.Config {
	config := &tls.Config{RootCAs: w.Root.Pool()}
	if w.ca != nil {
		config.RootCAs = lab.NewAuthority("nobody").Pool()
		config.RootCAs.AppendCertsFromPEM(w.ca.RootPEM)
	}
	return config
}

// transport makes a new connection for each request.
func (w *world) transport() *http.Transport {
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: w.proxy()}), TLSClientConfig: w.trust(),
		ForceAttemptHTTP2: true, DisableCompression: true, DisableKeepAlives: true, ExpectContinueTimeout: deadline,
	}
	w.Cleanup(transport.CloseIdleConnections)
	return transport
}

// tunnelled is a transport that trusts only the lab's root.
func (w *world) tunnelled() *http.Transport {
	transport := w.transport()
	transport.TLSClientConfig.RootCAs = w.Root.Pool()
	return transport
}

// request builds a request that the client itself never sends twice. Headers come in pairs.
func request(method, url string, body []byte, headers ...string) *http.Request {
	req := must(http.NewRequest(method, url, bytes.NewReader(body)))
	req.GetBody = nil
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return req
}

// fetch returns as much of the reply as arrives.
func fetch(transport *http.Transport, req *http.Request) (*http.Response, []byte, error) {
	resp, err := (&http.Client{Transport: transport, Timeout: deadline}).Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp, body, err
}

func (w *world) get(host string) *http.Request { return request(http.MethodGet, w.URL(host, "/"), nil) }

func (w *world) wantBody(req *http.Request, want []byte) *http.Response {
	w.Helper()
	return w.wantBodyVia(w.transport(), req, want)
}

func (w *world) wantBodyVia(transport *http.Transport, req *http.Request, want []byte) *http.Response {
	w.Helper()
	resp, got, err := fetch(transport, req)
	if err != nil || !bytes.Equal(got, want) {
		w.Fatalf("got %d bytes (%.30q), want %d: %v\n%+v", len(got), got, len(want), err, recorded[inspect.Finding](w))
	}
	return resp
}

// wantAbort fails unless the client gets an error after nothing but a prefix of original.
func (w *world) wantAbort(req *http.Request, original []byte) {
	w.Helper()
	_, got, err := fetch(w.transport(), req)
	if timeout, ok := err.(net.Error); err == nil || ok && timeout.Timeout() || !bytes.HasPrefix(original, got) { //nolint:errorlint // The client's own.
		w.Fatalf("%d bytes, a prefix: %v, error: %v\n%+v", len(got), bytes.HasPrefix(original, got), err, recorded[inspect.Finding](w))
	}
}

// send writes text to a new connection, and reads the head of one reply.
func (w *world) send(text string) (*net.TCPConn, *bufio.Reader, *http.Response) {
	w.Helper()
	conn := must(net.Dial("tcp", w.proxy())).(*net.TCPConn)
	w.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(deadline))
	fmt.Fprint(conn, text)
	reader := bufio.NewReader(conn)
	resp, err := http.ReadResponse(reader, &http.Request{Method: http.MethodHead})
	if err != nil {
		w.Fatal(err)
	}
	return conn, reader, resp
}

func (w *world) connect(host, early string) (*net.TCPConn, *bufio.Reader, *http.Response) {
	w.Helper()
	return w.send("CONNECT " + w.HostPort(host) + " HTTP/1.0\r\n\r\n" + early)
}

func (w *world) dialTLS() *tls.Conn {
	w.Helper()
	raw, _, _ := w.connect(site, "")
	config := w.trust()
	config.ServerName = site
	conn := tls.Client(raw, config)
	if err := conn.Handshake(); err != nil {
		w.Fatal(err)
	}
	return conn
}

func recorded[T inspect.Record](w *world) (found []T) {
	if w.server != nil {
		w.server.events.Flush()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, record := range w.records {
		if one, ok := record.(T); ok {
			found = append(found, one)
		}
	}
	return found
}

// A want describes a finding. Its zero fields match anything.
type want struct {
	kind     inspect.Kind
	severity inspect.Severity
	outcome  inspect.Outcome
	cause    inspect.Cause
	remedy   inspect.Remedy
	obstacle inspect.Obstacle
	address  string
}

func (x want) matches(f inspect.Finding) bool {
	e := f.Evidence
	return fits(x.kind, f.Kind) && fits(x.severity, f.Severity) && fits(x.outcome, f.Outcome) &&
		fits(x.cause, e.Cause) && fits(x.remedy, e.Remedy) && fits(x.obstacle, e.Obstacle) && fits(x.address, e.Address)
}

func fits[T ~string](wanted, got T) bool { return wanted == "" || wanted == got }

// wantFindings stops the proxy, and fails unless exactly these were found. It returns them in that order.
func (w *world) wantFindings(wants ...want) (matched []inspect.Finding) {
	w.Helper()
	lab.Eventually(w, true, func() bool { return len(recorded[inspect.Finding](w)) >= len(wants) })
	w.stop()
	left := recorded[inspect.Finding](w)
	for _, x := range wants {
		i := slices.IndexFunc(left, x.matches)
		if i < 0 {
			w.Fatalf("no %+v among %+v", x, left)
		}
		if f := left[i]; f.Summary == "" || f.Advice == "" || f.Host == "" || f.Confidence == "" {
			w.Errorf("incomplete: %+v", f)
		}
		matched, left = append(matched, left[i]), slices.Delete(left, i, i+1)
	}
	if len(left) > 0 {
		w.Errorf("false alarms: %+v", left)
	}
	return matched
}

// wantResults stops the proxy, and fails unless its clients had these results, in any order.
func (w *world) wantResults(results ...inspect.Result) {
	w.Helper()
	lab.Eventually(w, true, func() bool { return len(recorded[inspect.Handshake](w)) >= len(results) })
	w.stop()
	var got []inspect.Result
	for _, handshake := range recorded[inspect.Handshake](w) {
		got = append(got, handshake.Result)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(results))) {
		w.Errorf("results %v, want %v", got, results)
	}
}

const middleIP = "10.1.0.8"

// forward serves middleIP by passing each connection that admit lets through on to the origin at behind.
func (w *world) forward(behind string, admit func(client *net.TCPConn, first []byte) bool) {
	w.ServeTCP(middleIP, func(client *net.TCPConn) {
		first := make([]byte, 16<<10)
		n, _ := client.Read(first)
		if !admit(client, first[:n]) {
			_ = client.SetLinger(0)
			return
		}
		server, err := w.Dial(context.Background(), netip.MustParseAddrPort(w.HostPort(behind)))
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, io.MultiReader(bytes.NewReader(first[:n]), client))
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	})
}
