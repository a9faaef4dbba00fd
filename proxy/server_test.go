package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

type observerFunc func(inspect.Record)

func (f observerFunc) Observe(record inspect.Record) { f(record) }

func TestObserverThatAlwaysPanicsHarmsNoClientAndNoOtherObserver(t *testing.T) {
	eachMode(t, func(w *world) {
		w.config.Observers = slices.Insert(w.config.Observers, 0, Observer(observerFunc(func(inspect.Record) { panic("on purpose") })))
		w.Site(site, &lab.Origin{})
		w.wantBody(w.get(site), hello)
		w.wantBody(w.get(site), hello)
		w.wantResults(inspect.ResultOK, inspect.ResultOK)
		if notices := recorded[inspect.Notice](w); len(notices) == 0 || notices[0].Reason != "panic" {
			w.Errorf("%+v", notices)
		}
	})
}

func TestObserverThatBlocksHoldsUpNoClient(t *testing.T) {
	eachMode(t, func(w *world) {
		release := make(chan struct{})
		w.config.Observers = append(w.config.Observers, observerFunc(func(inspect.Record) { <-release }))
		w.Site(site, &lab.Origin{})
		for range 3 {
			w.wantBody(w.get(site), hello)
		}
		close(release)
		w.wantResults(inspect.ResultOK, inspect.ResultOK, inspect.ResultOK)
	})
}

// foreignListener has errors of its own, as an in-memory or a wrapped one does.
type foreignListener struct{ net.Listener }

func (l foreignListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, errors.New("shut")
	}
	return conn, nil
}

func TestServeReturnsAfterShutdownWhateverTheListenersError(t *testing.T) {
	server, served := New(Config{}), make(chan error)
	go func() { served <- server.Serve(foreignListener{must(net.Listen("tcp", "127.0.0.1:0"))}) }()
	if err := errors.Join(server.Shutdown(t.Context()), <-served); err != nil {
		t.Error(err)
	}
}

func TestParentIsDecidedOnceForARequest(t *testing.T) {
	w := newWorld(t, false)
	parent := w.useParent(url.UserPassword("ci", "p@ss"))
	var asked atomic.Int32
	viaParent := w.config.Parents
	w.config.Parents = func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error) {
		if asked.Add(1)%2 == 1 {
			return viaParent(ctx, scheme, target)
		}
		return nil, nil
	}
	base := w.plainSite(w.DNS, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { fmt.Fprint(rw, r.Header.Get("Proxy-Authorization")) }))
	parent.DNS.Set(site, lab.At("127.0.0.1"))
	transport := w.transport()
	transport.DisableKeepAlives = false
	for range 4 {
		w.wantBodyVia(transport, request(http.MethodGet, base, nil), nil)
	}
	if asked.Load() != 4 || parent.Served.Load() != 2 {
		t.Errorf("asked %d times for 4 requests, of which the parent got %d", asked.Load(), parent.Served.Load())
	}
}

func TestNextParentIsTriedOnlyIfOneCannotBeReached(t *testing.T) {
	eachMode(t, func(w *world) {
		parent := w.NewParent(url.UserPassword("ci", "p@ss"))
		dead, refusing := &url.URL{Scheme: "http", Host: w.HostPort("127.0.0.9")}, &url.URL{Scheme: "http", Host: parent.URL.Host}
		w.config.Parents = func(_ context.Context, _ string, target inspect.Target) ([]*url.URL, error) {
			if target.Host == site {
				return []*url.URL{dead, parent.URL}, nil
			}
			return []*url.URL{refusing, nil}, nil
		}
		parent.DNS.Set(site, lab.At(w.Serve(&lab.Origin{Certificate: w.Root.Issue(site)}).IP))
		direct := w.Site(blob, &lab.Origin{})
		w.wantBody(w.get(site), hello)
		if _, _, resp := w.connect(blob, ""); resp.StatusCode != http.StatusProxyAuthRequired || direct.Connections() > 0 {
			w.Errorf("%s, and %d connections went direct", resp.Status, direct.Connections())
		}
	})
}

// A client writes and leaves, while its server is not reading yet.
func TestSettleWaitsForWhatWasAccepted(t *testing.T) {
	w := newWorld(t, false)
	read, got := make(chan struct{}), make(chan int64, 1)
	w.DNS.Set(site, lab.At("127.0.0.1"))
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		<-read
		n, _ := io.Copy(io.Discard, conn)
		got <- n
	})
	const size = 64 << 20 // No socket buffers hold that.
	conn, _, _ := w.connect(site, "")
	go func() {
		_, _ = conn.Write(make([]byte, size))
		conn.Close()
	}()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	lab.Eventually(w, true, func() bool { return w.server.Settle(impatient, 0) == 1 })
	close(read)
	undelivered := w.server.Settle(t.Context(), deadline)
	w.stop()
	if n := <-got; n != size || undelivered != 0 {
		t.Errorf("%d bytes arrived, with %d connections undelivered", n, undelivered)
	}
}

func TestSettleDoesNotWaitForAClientThatStays(t *testing.T) {
	eachMode(t, func(w *world) {
		arrived := make(chan struct{})
		w.Site(site, &lab.Origin{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			close(arrived)
			<-r.Context().Done()
		})})
		fmt.Fprint(w.dialTLS(), "POST /poll"+hostLine+"Content-Length: 2\r\n\r\nhi")
		<-arrived
		ctx, cancel := context.WithTimeout(w.Context(), deadline)
		defer cancel()
		if undelivered := w.server.Settle(ctx, moment); undelivered != 0 || ctx.Err() != nil {
			w.Errorf("%d connections undelivered, %v", undelivered, ctx.Err())
		}
	})
}

// The client's socket lives on, as in a process that has inherited it. Another client is still at work.
func TestSettleEndsTheTunnelOfAClientThatSaidGoodbye(t *testing.T) {
	w := newWorld(t, false)
	w.Site(site, &lab.Origin{Handler: lab.File(archive), Link: lab.Once(lab.FlipDown, 20<<10)})
	damaged := w.dialTLS()
	fmt.Fprint(damaged, "GET /"+hostLine+"\r\n")
	if _, err := io.Copy(io.Discard, damaged); err == nil {
		t.Fatal("the download was whole")
	}
	daemon := w.dialTLS()
	lab.Eventually(w, true, func() bool { w.server.Settle(t.Context(), moment); return len(recorded[inspect.Transfer](w)) > 0 })
	if ended := recorded[inspect.Transfer](w); len(ended) != 1 || ended[0].Received < 20<<10 {
		t.Errorf("%+v", ended)
	}
	fmt.Fprint(daemon, "GET /"+hostLine+"Connection: close\r\n\r\n")
	if n, err := io.Copy(io.Discard, daemon); n < int64(len(archive)) {
		t.Errorf("the other client got %d bytes: %v", n, err)
	}
}

// Its close looks like a half-close, and the origin never learns of either.
func TestSettleNamesTheHungDownloadThatAClientLeft(t *testing.T) {
	w := newWorld(t, true)
	w.config.StallTimeout = 100 * time.Millisecond
	origin := w.Site(site, &lab.Origin{Handler: inTurn(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Length", "5")
		rw.(http.Flusher).Flush()
		<-t.Context().Done()
	}), status(http.StatusForbidden))})
	resp := must(w.transport().RoundTrip(w.get(site)))
	lab.Eventually(w, true, func() bool { return len(origin.Requests()) == 2 })
	resp.Body.Close()
	lab.Eventually(w, true, func() bool { w.server.Settle(t.Context(), moment); return w.server.Connections() == 0 })
	if found := recorded[inspect.Finding](w); len(found) != 1 || !(want{cause: inspect.CauseSilent, obstacle: inspect.ObstacleClientLeft}).matches(found[0]) {
		t.Errorf("%+v", found)
	}
}
