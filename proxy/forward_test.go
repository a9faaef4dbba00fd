package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/netutil"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// eachScheme gives test a connection on which it can write requests for target, to an origin that runs handler.
func eachScheme(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, conn net.Conn, target string)) {
	t.Parallel()
	t.Run("https", func(t *testing.T) {
		w := newWorld(t, true)
		w.Site(site, &lab.Origin{Handler: handler})
		test(t, w.dialTLS(), "/")
	})
	t.Run("http", func(t *testing.T) {
		w := newWorld(t, false)
		w.DNS.Set(site, lab.At("127.0.0.1"))
		origin, listener := &http.Server{Handler: handler}, w.Listen("127.0.0.1")
		go func() { _ = origin.Serve(listener) }()
		defer origin.Close()
		conn := must(net.Dial("tcp", w.proxy()))
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(deadline / 2))
		test(t, conn, "http://"+w.HostPort(site)+"/")
	})
}

const hostLine = " HTTP/1.1\r\nHost: files.test\r\n"

func TestUploadStaysWholeWhenTheReplyBeginsFirst(t *testing.T) {
	eachScheme(t, func(rw http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(rw)
		_, _ = control.EnableFullDuplex(), control.Flush()
		got, err := io.ReadAll(r.Body)
		fmt.Fprintf(rw, "%v %v %s", bytes.Equal(got, archive), err, r.Trailer.Get("Sum"))
	}, func(t *testing.T, conn net.Conn, target string) {
		fmt.Fprintf(conn, "POST %s%sTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n1\r\n%s\r\n", target, hostLine, archive[:1])
		reply := must(http.ReadResponse(bufio.NewReader(conn), nil))
		fmt.Fprintf(conn, "%x\r\n%s\r\n0\r\nSum: abc\r\n\r\n", len(archive)-1, archive[1:])
		if got, err := io.ReadAll(reply.Body); string(got) != "true <nil> abc" {
			t.Errorf("%q, %v", got, err)
		}
	})
}

// refuseEarly answers a POST at once, and then takes the rest of it, as nginx does.
func refuseEarly(rw http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		control := http.NewResponseController(rw)
		_ = control.EnableFullDuplex()
		rw.Header().Set("Content-Length", "0")
		rw.WriteHeader(http.StatusUnauthorized)
		_ = control.Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

func TestEarlyReplyIsItsConnectionsLast(t *testing.T) {
	eachScheme(t, refuseEarly, func(t *testing.T, conn net.Conn, target string) {
		fmt.Fprint(conn, "POST "+target+hostLine+"Content-Length: 5\r\n\r\nhe")
		replies := bufio.NewReader(conn)
		if resp, err := http.ReadResponse(replies, nil); err != nil {
			t.Fatal(err)
		} else if !resp.Close {
			t.Fatal("the reply does not say that it is the last")
		}
		fmt.Fprint(conn, "lloGET "+target+hostLine+"\r\n")
		if rest, err := io.ReadAll(replies); len(rest) > 0 || err != nil {
			t.Errorf("then came %q, %v", rest, err)
		}
	})
}

// Python, Java and wget read nothing until they have written everything.
func TestEarlyReplyReachesAClientThatWritesFirst(t *testing.T) {
	eachScheme(t, refuseEarly, func(t *testing.T, conn net.Conn, target string) {
		const parts = 16
		fmt.Fprintf(conn, "POST %s%sContent-Length: %d\r\n\r\n", target, hostLine, parts*len(archive))
		for range parts {
			if _, err := conn.Write(archive); err != nil {
				t.Fatal(err)
			}
		}
		if resp, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || resp.StatusCode != http.StatusUnauthorized {
			t.Error(resp, err)
		}
	})
}

func TestEarlyReplyOfAnOriginThatHangsUpArrives(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: status(http.StatusRequestEntityTooLarge)})
		if resp := w.wantBody(request(http.MethodPut, w.URL(site, "/"), make([]byte, 12<<20)), nil); resp.StatusCode != http.StatusRequestEntityTooLarge || len(origin.Requests()) != 1 {
			w.Errorf("%s after %d requests", resp.Status, len(origin.Requests()))
		}
		w.wantFindings()
	})
}

// Some SDKs sign it.
func TestLengthOfZeroIsKept(t *testing.T) {
	eachScheme(t, func(rw http.ResponseWriter, r *http.Request) { fmt.Fprint(rw, r.Header["Content-Length"]) }, func(t *testing.T, conn net.Conn, target string) {
		replies := bufio.NewReader(conn)
		for _, method := range []string{http.MethodGet, http.MethodDelete, http.MethodPut} {
			fmt.Fprint(conn, method+" "+target+hostLine+"Content-Length: 0\r\n\r\n")
			if got := must(io.ReadAll(must(http.ReadResponse(replies, nil)).Body)); string(got) != "[0]" {
				t.Errorf("%s: %s", method, got)
			}
		}
	})
}

func TestAnyProtocolCanBeUpgradedTo(t *testing.T) {
	eachScheme(t, shout, func(t *testing.T, conn net.Conn, target string) {
		fmt.Fprint(conn, "POST "+target+hostLine+"Connection: Upgrade\r\nUpgrade: tcp\r\n\r\nearly ")
		replies := bufio.NewReader(conn)
		must(http.ReadResponse(replies, nil))
		fmt.Fprint(conn, "late")
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		if got, err := io.ReadAll(replies); string(got) != "EARLY LATE" {
			t.Errorf("%q, %v", got, err)
		}
	})
}

func TestBrokenUpgradeIsNoCleanClose(t *testing.T) {
	eachScheme(t, func(rw http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(rw).Hijack()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = buffered.ReadByte()
		socket.Reset(conn)
	}, func(t *testing.T, conn net.Conn, target string) {
		fmt.Fprint(conn, "GET "+target+hostLine+"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		replies := bufio.NewReader(conn)
		must(http.ReadResponse(replies, nil))
		fmt.Fprint(conn, "!")
		if _, err := io.ReadAll(replies); err == nil {
			t.Error("a clean end")
		}
	})
}

func TestRequestWithNoHostGetsItsTarget(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{})
	conn := w.dialTLS()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if must(io.ReadAll(conn)); origin.Requests()[0].Host != w.HostPort(site) {
		t.Error(origin.Requests()[0].Host)
	}
}

// oneConnection returns an HTTP/2 client that, like gRPC's, never opens a second.
func (w *world) oneConnection() *http.ClientConn {
	raw, _, _ := w.connect(site, "")
	config := w.trust()
	config.ServerName, config.NextProtos = site, []string{"h2"}
	transport := &http.Transport{
		Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{StrictMaxConcurrentRequests: true},
		DialContext: func(context.Context, string, string) (net.Conn, error) { return raw, nil }, TLSClientConfig: config,
	}
	transport.Protocols.SetHTTP2(true)
	conn := must(transport.NewClientConn(context.Background(), "https", w.HostPort(site)))
	w.Cleanup(func() { conn.Close() })
	return conn
}

func TestHundredsOfStreamsAreOpenAtOnce(t *testing.T) {
	w := newWorld(t, true)
	const streams = 400
	var arrived atomic.Int32
	together := make(chan struct{})
	w.Site(site, &lab.Origin{HTTP2: true, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == streams {
			close(together)
		}
		select {
		case <-together:
		case <-r.Context().Done():
		}
	})})
	conn := w.oneConnection()
	var all sync.WaitGroup
	var failed atomic.Int32
	for range streams {
		all.Go(func() {
			if _, err := conn.RoundTrip(request(http.MethodPost, w.URL(site, "/"), hello)); err != nil {
				failed.Add(1)
			}
		})
	}
	if all.Wait(); failed.Load() > 0 || arrived.Load() != streams {
		t.Errorf("%d failed, %d arrived", failed.Load(), arrived.Load())
	}
	w.wantFindings()
}

type countingReader struct {
	io.Reader
	taken atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.taken.Add(int64(n))
	return n, err
}

func TestUploadThatIsHeldUpBlocksNoOther(t *testing.T) {
	const originWindow, proxyWindow = 64 << 10, 128 << 10 // An upload is held up once it has filled both.
	w := newWorld(t, true)
	config := &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}, NextProtos: []string{"h2"}}
	origin := &http.Server{HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: originWindow}, ErrorLog: discardLog(), Handler: inTurn(
		http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.(http.Flusher).Flush()
			<-r.Context().Done()
		}), store(archive),
	)}
	w.DNS.Set(site, lab.At("127.0.0.1"))
	listener := tls.NewListener(w.Listen("127.0.0.1"), config)
	go func() { _ = origin.Serve(listener) }()
	defer origin.Close()

	conn := w.oneConnection()
	held, body := request(http.MethodPost, w.URL(site, "/"), archive), &countingReader{Reader: bytes.NewReader(archive)}
	held.Body = io.NopCloser(body)
	must(conn.RoundTrip(held))
	lab.Eventually(w, true, func() bool { return body.taken.Load() >= originWindow+proxyWindow })
	if _, err := conn.RoundTrip(request(http.MethodPost, w.URL(site, "/"), archive)); err != nil {
		t.Error(err)
	}
}

func TestShutdownInAHandshakeBlamesNoClient(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{})
	raw, _, _ := w.connect(site, "")
	config := w.trust()
	config.ServerName = site
	config.VerifyConnection = func(tls.ConnectionState) error { w.stop(); return nil }
	_ = tls.Client(raw, config).Handshake()
	w.wantFindings()
}

func TestIdleConnectionsDoNotBlockAServerOfOneConnectionAtATime(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			w := newWorld(t, true)
			listener := netutil.LimitListener(w.Listen(middleIP), 1)
			if scheme == "https" {
				listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}})
			}
			server := &http.Server{Handler: lab.File(hello), ErrorLog: discardLog()}
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(func() { server.Close() })
			w.DNS.Set(site, lab.At(middleIP))

			for _, method := range []string{http.MethodGet, http.MethodGet, http.MethodPost, http.MethodPost} {
				transport := w.tunnelled() // The first client's own connection keeps the probe out.
				transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(w.ca.RootPEM)
				transport.DisableKeepAlives = false
				w.wantBodyVia(transport, request(method, scheme+"://"+w.HostPort(site), nil), hello)
				transport.CloseIdleConnections()
				lab.Eventually(w, 0, w.server.Connections)
			}
			w.wantFindings()
		})
	}
}

// echoHead answers with the header and body that it got.
func echoHead(rw http.ResponseWriter, r *http.Request) {
	body := fmt.Sprintf("%v %s", r.Header, must(io.ReadAll(r.Body)))
	conn, buffered, _ := http.NewResponseController(rw).Hijack()
	defer conn.Close()
	for {
		fmt.Fprintf(conn, "HTTP/1.1 200 Echo\r\nConnection: X-Back\r\nX-Back: 1\r\nProxy-Authenticate: Basic\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		next, err := http.ReadRequest(buffered.Reader)
		if err != nil {
			return
		}
		body = fmt.Sprintf("%v %s", next.Header, must(io.ReadAll(next.Body)))
	}
}
