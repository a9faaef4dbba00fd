package proxy

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

var oddTargets = []string{"/a%2fb/../c|{d}//e?b=1;c&a=%zz&sig=x%2By", "//double/%7Eslash", "/plain?", "/caf\xc3\xa9"}

func TestRequestArrivesAsItWasSent(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{})
	conn := w.dialTLS()
	replies := bufio.NewReader(conn)
	want := http.Header{"Forwarded": {"for=a"}, "X-Forwarded-Host": {"b"}, "X-Ms-Meta": {"2", "1"}}
	for i, target := range oddTargets {
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: Other.Test\r\nForwarded: for=a\r\nX-Forwarded-Host: b\r\nX-Ms-Meta: 2\r\nX-Ms-Meta: 1\r\n\r\n", target)
		must(io.ReadAll(must(http.ReadResponse(replies, nil)).Body))
		if got := origin.Requests()[i]; got.RequestURI != target || got.Host != "Other.Test" || !cmp.Equal(got.Header, want) {
			t.Errorf("%s arrived as %s, for %s, with %v", target, got.RequestURI, got.Host, got.Header)
		}
	}
}

func TestReplyArrivesAsItWasSent(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2, Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header()["Date"], rw.Header()["Content-Type"], rw.Header()["Set-Cookie"] = nil, nil, []string{"b", "a"}
			if r.URL.Path == "/unchanged" {
				rw.WriteHeader(http.StatusNotModified)
				return
			}
			sized([]byte("<html>")).ServeHTTP(rw, r)
		})})
		transport := w.transport()
		transport.DisableKeepAlives = false
		for _, req := range []*http.Request{w.get(site), request(http.MethodHead, w.URL(site, "/"), nil), request(http.MethodGet, w.URL(site, "/unchanged"), nil)} {
			direct, body, err := fetch(w.Direct(), req)
			if err != nil {
				w.Fatal(err)
			}
			got := w.wantBodyVia(transport, req, body)
			if got.Proto != direct.Proto || got.StatusCode != direct.StatusCode || !cmp.Equal(got.Header, direct.Header) {
				w.Errorf("%s %s: %s %v, but direct %s %v", req.Method, req.URL.Path, got.Proto, got.Header, direct.Proto, direct.Header)
			}
		}
	})
}

func TestTrailersPassBothWaysAndSurviveARepeat(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2, Link: flipOnce(), Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			rw.Header().Set("Trailer", "Echo")
			_, _ = rw.Write(archive)
			rw.Header().Set("Echo", "got "+r.Trailer.Get("Checksum"))
			rw.Header().Set(http.TrailerPrefix+"Unannounced", "yes")
		})})
		upload := request(http.MethodPut, w.URL(site, "/"), hello)
		upload.ContentLength, upload.Trailer = -1, http.Header{"Checksum": {"abc"}}
		for i, req := range []*http.Request{w.get(site), upload} {
			want := http.Header{"Echo": {[]string{"got", "got abc"}[i]}, "Unannounced": {"yes"}}
			got := w.wantBody(req, archive).Trailer
			if got.Set("Echo", strings.TrimSpace(got.Get("Echo"))); !cmp.Equal(got, want) {
				w.Errorf("%s: %v", req.Method, got)
			}
		}
	})
}

func TestOriginDecidesOnExpectContinue(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Handler: inTurn(status(http.StatusForbidden), store(hello))})
	for _, statuses := range [][]int{{http.StatusForbidden}, {http.StatusContinue, http.StatusOK}} {
		conn := w.dialTLS()
		fmt.Fprint(conn, "PUT / HTTP/1.1\r\nHost: files.test\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\n")
		replies := bufio.NewReader(conn)
		for _, want := range statuses {
			if got := must(http.ReadResponse(replies, nil)).StatusCode; got != want {
				t.Fatalf("status %d, want %d", got, want)
			} else if got == http.StatusContinue {
				fmt.Fprint(conn, "hello")
			}
		}
	}
}

func TestBothDirectionsStreamAtOnce(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2, Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(rw)
			_, _ = control.EnableFullDuplex(), control.Flush()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
				fmt.Fprintln(rw, lines.Text())
			}
		})})
		body, send := io.Pipe()
		defer send.Close()
		resp := must(w.transport().RoundTrip(must(http.NewRequestWithContext(w.Context(), http.MethodPost, w.URL(site, "/"), body))))
		defer resp.Body.Close()
		echoes := bufio.NewReader(resp.Body)
		for i := range 3 {
			fmt.Fprintln(send, i)
			if line, err := echoes.ReadString('\n'); line != fmt.Sprintln(i) {
				w.Fatalf("%q, %v", line, err)
			}
		}
	})
}

// The origin waits for the client to have the first part, so a reply that was held or buffered would hang.
func TestSlowRepliesAreNeitherHeldNorTakenForStalls(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		length string
		quiet  time.Duration
	}{"watch": {"", 1200 * time.Millisecond}, "small": {"10", 0}} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				if c.quiet > 0 {
					w.config.StallTimeout = c.quiet / 4
				}
				heard := make(chan struct{})
				origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
					if c.length != "" {
						rw.Header().Set("Content-Length", c.length)
					}
					time.Sleep(c.quiet / 2)
					fmt.Fprint(rw, "first")
					rw.(http.Flusher).Flush()
					<-heard
					time.Sleep(c.quiet / 2)
					fmt.Fprint(rw, "later")
				})})
				resp := must((&http.Client{Transport: w.transport(), Timeout: deadline}).Do(w.get(site)))
				defer resp.Body.Close()
				_, err := io.CopyN(io.Discard, resp.Body, 5)
				close(heard)
				if rest, _ := io.ReadAll(resp.Body); string(rest) != "later" || len(origin.Requests()) != 1 {
					w.Errorf("%q, %v, %d requests", rest, err, len(origin.Requests()))
				}
				w.wantFindings()
			})
		})
	}
}

func TestSlowClientIsNoStallAndOneThatLeavesIsNoFault(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.config.StallTimeout = time.Second
		origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: sized(make([]byte, 48<<20))})
		resp := must(w.transport().RoundTrip(w.get(site)))
		time.Sleep(3 * w.config.StallTimeout / 2)
		if _, err := io.CopyN(io.Discard, resp.Body, 16<<20); err != nil || len(origin.Requests()) != 1 {
			w.Errorf("%v, %d requests", err, len(origin.Requests()))
		}
		resp.Body.Close()
		w.wantFindings()
	})
}

func TestPipelinedRequestsOfEveryKindKeepTheirOrder(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.WriteHeader(http.StatusEarlyHints)
		time.Sleep(2 * moment) // The proxy reads ahead only during a slow request.
		fmt.Fprintf(rw, "%s %s", r.URL.Path, must(io.ReadAll(r.Body)))
	})})
	conn := w.dialTLS()
	const host = " HTTP/1.1\r\nHost: files.test\r\n"
	fmt.Fprint(conn, "GET /1"+host+"\r\nGET /2"+host+"\r\nGET /3"+host+"Content-Length: 2\r\n\r\nhiGET /4"+host+"\r\n")
	replies := bufio.NewReader(conn)
	for _, want := range []string{"/1 ", "/2 ", "/3 hi", "/4 "} {
		hint := must(http.ReadResponse(replies, nil))
		if got := must(io.ReadAll(must(http.ReadResponse(replies, nil)).Body)); hint.StatusCode != http.StatusEarlyHints || string(got) != want {
			t.Errorf("%s and %q, want %q", hint.Status, got, want)
		}
	}
}

func TestOriginLearnsThatTheClientLeftButNotOfAHalfClose(t *testing.T) {
	w := newWorld(t, true)
	left := make(chan struct{})
	w.Site(site, &lab.Origin{Handler: inTurn(
		http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { time.Sleep(3 * moment); fmt.Fprint(rw, "hello") }),
		http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.(http.Flusher).Flush()
			<-r.Context().Done()
			close(left)
		}),
	)})
	conn := w.dialTLS()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: files.test\r\n\r\n")
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(conn); !strings.HasSuffix(string(got), "hello") {
		t.Errorf("%q, %v", got, err)
	}
	must(w.transport().RoundTrip(w.get(site))).Body.Close()
	lab.Eventually(w, true, func() bool { return task.Closed(left) })
}

func TestReplyThatNobodyAskedForIsNeverPassedOn(t *testing.T) {
	w := newWorld(t, true)
	answered := make(chan *tls.Conn, 2)
	w.rawOrigin("HTTP/1.1 200 Fine\r\nContent-Length: 5\r\n\r\nhello", func(secured *tls.Conn) {
		answered <- secured
		_, _ = secured.Read(make([]byte, 1))
	})
	for range 2 {
		if resp := w.wantBody(w.get(site), hello); resp.Status != "200 Fine" {
			t.Error(resp.Status)
		}
		origin := <-answered
		fmt.Fprint(origin, "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
		lab.Eventually(w, false, func() bool { return socket.Unacknowledged(origin) })
	}
}

// shout switches protocols, and answers in capitals once the client has finished.
func shout(rw http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
	line, _ := buffered.ReadString('\n')
	fmt.Fprint(conn, strings.ToUpper(line))
}

func TestUpgradeKeepsEarlyBytesAndHalfCloses(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{HTTP2: true, Handler: http.HandlerFunc(shout)})
	conn := w.dialTLS()
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: files.test\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\nearly ")
	replies := bufio.NewReader(conn)
	if resp := must(http.ReadResponse(replies, nil)); resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(resp.Status)
	}
	fmt.Fprint(conn, "late")
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(replies); string(got) != "EARLY LATE" {
		t.Errorf("%q, %v", got, err)
	}
	w.wantFindings()
}
