package proxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const midway = 700 << 10

func flipOnce() *lab.Link { return lab.Once(lab.FlipDown, midway) }

// inTurn answers with each handler once, and with the last from then on.
func inTurn(handlers ...http.Handler) http.Handler {
	var served atomic.Int32
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(served.Add(1)), len(handlers))-1].ServeHTTP(w, r)
	})
}

// sized serves data with a length and the given headers, and ignores Range.
func sized(data []byte, headers ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data)
	})
}

func status(code int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
}

// store answers whether it got want, once it has the whole body.
func store(want []byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, bytes.Equal(got, want))
	})
}

func TestHealsEveryKindOfDamage(t *testing.T) {
	t.Parallel()
	for damage, x := range map[lab.Damage]want{
		lab.FlipDown:   {kind: inspect.BadRecordMAC, cause: inspect.CauseBadMAC},
		lab.BadLength:  {kind: inspect.BadRecordMAC, cause: inspect.CauseBadHeader},
		lab.BadVersion: {kind: inspect.BadRecordMAC, cause: inspect.CauseBadHeader},
		lab.Reset:      {kind: inspect.ConnectionLost},
		lab.Cut:        {kind: inspect.ConnectionLost},
		lab.Stall:      {kind: inspect.ConnectionLost, cause: inspect.CauseSilent},
	} {
		t.Run(fmt.Sprint(damage), func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.config.StallTimeout = 2 * time.Second
				w.Site(site, &lab.Origin{Handler: lab.File(archive), HTTP2: http2, Link: lab.Once(damage, midway)})
				w.wantBody(w.get(site), archive)
				x := x
				x.severity, x.outcome = inspect.Warning, inspect.Healed
				w.wantFindings(x)
				w.wantResults(inspect.ResultOK)
			})
		})
	}
}

func TestChoosesTheRemedyThatTheOriginAllows(t *testing.T) {
	const part = "bytes=1000-1999999"
	azureRange := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", r.Header.Get("X-Ms-Range"))
		lab.File(archive).ServeHTTP(w, r)
	})
	hiddenSignature := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		lab.File(archive).ServeHTTP(w, r)
	})
	for name, c := range map[string]struct {
		origin   http.Handler
		headers  []string
		body     []byte
		remedy   inspect.Remedy
		requests int
	}{
		"ranges":            {lab.File(archive), nil, archive, inspect.RemedyRange, 2},
		"client's range":    {lab.File(archive), []string{"Range", part}, archive[1000:2000000], inspect.RemedyRange, 2},
		"suffix range":      {lab.File(archive), []string{"Range", "bytes=-2000000"}, archive[len(archive)-2000000:], inspect.RemedyRange, 2},
		"x-ms-range":        {azureRange, []string{"X-Ms-Range", part}, archive[1000:2000000], inspect.RemedyRange, 2},
		"busy for a moment": {inTurn(lab.File(archive), status(503), lab.File(archive)), nil, archive, inspect.RemedyRange, 3},
		"chunks":            {lab.Chunks(archive), nil, archive, inspect.RemedyRepeat, 2},
		"Range ignored":     {sized(archive, "Etag", `"a"`, "Content-Encoding", "gzip"), nil, archive, inspect.RemedyRepeat, 2},
		"weak ETag":         {sized(archive, "Etag", `W/"a"`), nil, archive, inspect.RemedyRepeat, 2},
		"ETag now strong":   {inTurn(sized(archive, "Etag", `W/"a"`), sized(archive, "Etag", `"a"`)), nil, archive, inspect.RemedyRepeat, 2},
		"SharedKey":         {hiddenSignature, []string{"Authorization", "SharedKey a:b"}, archive, inspect.RemedyRepeat, 2},
		"unknown signature": {hiddenSignature, nil, archive, inspect.RemedyRepeat, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			origin := w.Site(site, &lab.Origin{Handler: c.origin, Link: flipOnce()})
			w.wantBody(request(http.MethodGet, w.URL(site, "/"), nil, c.headers...), c.body)
			if w.wantFindings(want{remedy: c.remedy}); len(origin.Requests()) != c.requests {
				t.Errorf("%d requests, want %d", len(origin.Requests()), c.requests)
			}
		})
	}
}

func TestProgressRenewsTheBudget(t *testing.T) {
	dated := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "a.zip", time.Now().Truncate(24*365*time.Hour), bytes.NewReader(archive))
	})
	for name, origin := range map[string]http.Handler{"ETag": lab.File(archive), "only a date": dated} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				link := lab.Always(lab.FlipDown, 150<<10)
				w.Site(site, &lab.Origin{Handler: origin, HTTP2: http2, Link: link})
				if w.wantBody(w.get(site), archive); link.Hits() < 12 {
					w.Errorf("only %d faults", link.Hits())
				}
			})
		})
	}
}

func TestAbortsRatherThanGuess(t *testing.T) {
	changedAtTheEdge := bytes.Clone(archive)
	changedAtTheEdge[600<<10]++
	for name, c := range map[string]struct {
		first, later http.Handler
		obstacle     inspect.Obstacle
	}{
		"new version":      {lab.File(archive), lab.File(changedAtTheEdge), inspect.ObstacleChanged},
		"one byte differs": {lab.Chunks(archive), lab.Chunks(changedAtTheEdge), inspect.ObstacleChanged},
		"now shorter":      {lab.Chunks(archive), lab.Chunks(archive[:100<<10]), inspect.ObstacleChanged},
		"link expired":     {lab.File(archive), status(618), inspect.ObstacleStatus},
		"event stream":     {sized(archive, "Content-Type", "text/event-stream"), nil, inspect.ObstacleStream},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.Site(site, &lab.Origin{Handler: inTurn(c.first, c.later), HTTP2: http2, Link: lab.Once(lab.FlipDown, 1<<20)})
				w.wantAbort(w.get(site), archive)
				w.wantFindings(want{kind: inspect.BadRecordMAC, severity: inspect.Error, obstacle: c.obstacle})
			})
		})
	}
}

func TestGivesUpSoonWhenDamageStrikesInOnePlace(t *testing.T) {
	w := newWorld(t, true)
	shrinking := midway
	origin := w.Site(site, &lab.Origin{Handler: lab.Chunks(archive), Link: lab.Planned(func() lab.Fault {
		shrinking -= 1 << 10
		return lab.Fault{Damage: lab.FlipDown, After: shrinking}
	})})
	w.wantAbort(w.get(site), archive)
	stuck := want{outcome: inspect.Failed, obstacle: inspect.ObstacleNoProgress}
	if w.wantFindings(stuck, stuck, stuck, stuck, stuck, stuck); len(origin.Requests()) != 6 {
		t.Errorf("%d requests", len(origin.Requests()))
	}
}

func TestObserveOnlyNamesDamageAndHealsNone(t *testing.T) {
	w := newWorld(t, true)
	w.config.ObserveOnly = true
	origin := w.Site(site, &lab.Origin{Handler: lab.File(archive), Link: flipOnce()})
	w.wantAbort(w.get(site), archive)
	if f := w.wantFindings(want{obstacle: inspect.ObstacleObserveOnly})[0]; f.Outcome != "" || len(origin.Requests()) != 1 {
		t.Errorf("%+v after %d requests", f, len(origin.Requests()))
	}
}

func TestSmallReplyIsFetchedAfresh(t *testing.T) {
	w := newWorld(t, true)
	second := lab.Bytes(2, 30<<10)
	w.Site(site, &lab.Origin{Handler: inTurn(sized(archive[:30<<10]), sized(second)), Link: lab.Once(lab.FlipDown, 20<<10)})
	w.wantBody(w.get(site), second)
	w.wantFindings(want{remedy: inspect.RemedyResend})
}

// The last record of a reply claims a byte that never comes.
func TestStallInsideARecordIsHealedWhateverTheLength(t *testing.T) {
	w := newWorld(t, true)
	w.config.StallTimeout = time.Second
	var connections atomic.Int32
	w.Site(site, &lab.Origin{
		Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/warm" {
				sized(archive[:100<<10]).ServeHTTP(rw, r)
				return
			}
			_, _ = rw.Write(archive[:2000])
		}),
		Link: lab.Planned(func() lab.Fault {
			if connections.Add(1) > 2 {
				return lab.Fault{}
			}
			return lab.Fault{Damage: lab.LongRecord, After: 104 << 10}
		}),
	})
	transport := w.transport()
	transport.DisableKeepAlives = false
	w.wantBodyVia(transport, request(http.MethodGet, w.URL(site, "/warm"), nil), archive[:100<<10])
	for range 3 {
		w.wantBodyVia(transport, w.get(site), archive[:2000])
	}
	w.wantFindings(want{outcome: inspect.Healed})
}

func TestStreamsOfOneConnectionShareOneFault(t *testing.T) {
	w := newWorld(t, true)
	const streams = 6
	var arrived atomic.Int32
	together := make(chan struct{})
	w.Site(site, &lab.Origin{HTTP2: true, Link: flipOnce(), Handler: inTurn(status(http.StatusOK), http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == streams {
			close(together)
		}
		<-together
		lab.File(archive).ServeHTTP(rw, r)
	}))})
	transport := w.transport()
	transport.DisableKeepAlives = false
	w.wantBodyVia(transport, w.get(site), nil)
	var all sync.WaitGroup
	for range streams {
		all.Go(func() {
			if _, got, err := fetch(transport, w.get(site)); err != nil || !bytes.Equal(got, archive) {
				t.Errorf("%d bytes: %v", len(got), err)
			}
		})
	}
	if all.Wait(); arrived.Load() != 2*streams {
		t.Errorf("%d requests: not every stream was hit", arrived.Load())
	}
	w.wantFindings(want{kind: inspect.BadRecordMAC, outcome: inspect.Healed})
}

func TestDamagedUploads(t *testing.T) {
	large := make([]byte, 17<<20)
	for name, c := range map[string]struct {
		method   string
		body     []byte
		headers  []string
		obstacle inspect.Obstacle
	}{
		"PUT":                       {http.MethodPut, archive, nil, ""},
		"small PUT":                 {http.MethodPut, archive[:30<<10], nil, ""},
		"PUT that waits":            {http.MethodPut, archive, []string{"Expect", "100-continue"}, ""},
		"conditional PUT":           {http.MethodPut, archive, []string{"If-None-Match", "*"}, inspect.ObstacleConditional},
		"large PUT":                 {http.MethodPut, large, nil, ""},
		"Azure's PUT of a new blob": {http.MethodPut, archive, []string{"If-None-Match", "*", "X-Ms-Blob-Type", "BlockBlob"}, ""},
		"POST":                      {http.MethodPost, archive, []string{"Idempotency-Key", "1"}, inspect.ObstacleEffect},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: store(c.body), Link: lab.Once(lab.FlipUp, len(c.body)*2/3)})
				req := request(c.method, w.URL(site, "/"), c.body, c.headers...)
				if c.obstacle == "" {
					w.wantBody(req, []byte("true"))
				} else if w.wantAbort(req, nil); len(origin.Requests()) > 1 {
					w.Error("it was sent again")
				}
				if f := w.wantFindings(want{kind: inspect.BadRecordMAC, obstacle: c.obstacle})[0]; f.Evidence.Direction != inspect.Upload {
					w.Errorf("%+v", f.Evidence)
				}
			})
		})
	}
}

func TestBrokenReplyEndsACallWhoseClientIsQuiet(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{HTTP2: true, Handler: lab.Chunks(archive), Link: flipOnce()})
	quiet, end := io.Pipe()
	defer end.Close()
	w.wantAbort(must(http.NewRequest(http.MethodPost, w.URL(site, "/"), quiet)), archive)
	w.wantFindings(want{kind: inspect.BadRecordMAC, outcome: inspect.Unsafe})
}

func TestRequestThatArrivedIsNeverSentAgain(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		t.Run(method, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					panic(http.ErrAbortHandler)
				})})
				if w.wantAbort(request(method, w.URL(site, "/"), hello), nil); len(origin.Requests()) != 1 {
					w.Errorf("it arrived %d times", len(origin.Requests()))
				}
				w.wantFindings(want{kind: inspect.ConnectionLost, outcome: inspect.Unsafe})
			})
		})
	}
}

func TestPOSTIsSentAgainIfNoConnectionCouldBeMade(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Serve(&lab.Origin{Certificate: w.Root.Issue(site), Handler: inTurn(sized(hello, "Connection", "close"), store(hello))})
	var drops atomic.Int32
	w.forward(origin.IP, func(*net.TCPConn, []byte) bool { return drops.Add(-1) < 0 })
	w.DNS.Set(site, lab.At(middleIP))
	w.wantBody(w.get(site), hello)
	drops.Store(4)
	w.wantBody(request(http.MethodPost, w.URL(site, "/"), hello), []byte("true"))
	if w.stop(); slices.ContainsFunc(recorded[inspect.Finding](w), want{severity: inspect.Error}.matches) || len(origin.Requests()) != 2 {
		t.Errorf("%d requests: %+v", len(origin.Requests()), recorded[inspect.Finding](w))
	}
}

func TestEveryNewConnectionIsVerified(t *testing.T) {
	w := newWorld(t, true)
	good, forged := w.Root.Issue(site), lab.NewAuthority("Stranger").Issue(site)
	origin := &lab.Origin{Handler: lab.File(archive), Link: flipOnce()}
	origin.TLS = func(c *tls.Config) {
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if origin.Link.Hits() > 0 {
				return &forged, nil
			}
			return &good, nil
		}
	}
	w.Site(site, origin)
	w.wantAbort(w.get(site), archive)
	if _, _, err := fetch(w.transport(), w.get(site)); !errors.As(err, new(x509.UnknownAuthorityError)) || len(origin.Requests()) != 1 {
		t.Errorf("the next client must see the stranger for itself: %v, %d requests", err, len(origin.Requests()))
	}
	untrusted := want{kind: inspect.UntrustedCertificate, severity: inspect.Error}
	w.wantFindings(want{kind: inspect.BadRecordMAC, obstacle: inspect.ObstacleNoConnection}, untrusted, untrusted)
}
