package proxy

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// wantAll stops the proxy, and fails unless every finding is as x says. It returns how many there are.
func (w *world) wantAll(x want) int {
	w.Helper()
	w.stop()
	found := recorded[inspect.Finding](w)
	if i := slices.IndexFunc(found, func(f inspect.Finding) bool { return !x.matches(f) }); i >= 0 {
		w.Errorf("not %+v: %+v", x, found[i])
	}
	return len(found)
}

func TestKeepsTryingWhileDamageStrikesAtRandom(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		tries := 0
		origin := &lab.Origin{HTTP2: http2, Handler: sized(archive), Link: lab.Planned(func() lab.Fault {
			tries++
			if tries > 15 {
				return lab.Fault{}
			}
			return lab.Fault{Damage: lab.FlipDown, After: midway - tries*40<<10}
		})}
		w.Site(site, origin)
		w.wantBody(w.get(site), archive)
		if n := w.wantAll(want{outcome: inspect.Healed}); n < 12 {
			w.Errorf("%d faults", n)
		}
	})
}

func TestSaysWhatTheLinkCarriesWhenTimeRunsOut(t *testing.T) {
	w := newWorld(t, true)
	w.config.RetryTime = 300 * time.Millisecond
	var tries atomic.Int32
	w.Site(site, &lab.Origin{Handler: sized(archive), Link: lab.Planned(func() lab.Fault {
		return lab.Fault{Damage: lab.FlipDown, After: 100<<10 + int(tries.Add(1)%2)*200<<10}
	})})
	w.wantAbort(w.get(site), archive)
	n := w.wantAll(want{outcome: inspect.Failed, obstacle: inspect.ObstacleRetryTime})
	if e := recorded[inspect.Finding](w)[0].Evidence; e.Tries != n || e.CleanRun < 150<<10 || e.CleanRun > 250<<10 {
		t.Errorf("%d faults: %+v", n, e)
	}
}

func TestFaultIsNotCalledHealedIfTheDownloadFailsLater(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Link: lab.Times(2, lab.FlipDown, midway), Handler: inTurn(lab.File(archive), lab.File(archive), status(http.StatusForbidden))})
	w.wantAbort(w.get(site), archive)
	w.wantFindings(want{obstacle: inspect.ObstacleStatus}, want{obstacle: inspect.ObstacleStatus})
}

func TestTwoVersionsAreNeverJoined(t *testing.T) {
	t.Parallel()
	other := lab.Bytes(2, len(archive))
	old := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	version := func(data []byte, modified time.Time, headers ...string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "a/b")
			for pair := range slices.Chunk(headers, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			http.ServeContent(w, r, "", modified, bytes.NewReader(data))
		})
	}
	wholeAsRange := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if span := r.Header.Get("Range"); span != "" {
			w.Header().Set("Etag", `"a"`)
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %s/%d", span[len("bytes="):], len(archive)))
			w.WriteHeader(http.StatusPartialContent)
		}
		_, _ = w.Write(archive)
	})
	busy := status(http.StatusServiceUnavailable)
	for name, turns := range map[string][]http.Handler{
		"new date":          {version(archive, old, "Etag", `"a"`), version(other, old.Add(time.Hour), "Etag", `"a"`)},
		"new version id":    {version(archive, old, "Etag", `"a"`, "X-Amz-Version-Id", "1"), version(other, old, "Etag", `"a"`, "X-Amz-Version-Id", "2")},
		"new generation":    {version(archive, old, "Etag", `"a"`, "X-Goog-Generation", "1"), version(other, old, "Etag", `"a"`, "X-Goog-Generation", "2")},
		"empty ETag":        {version(archive, time.Time{}, "Etag", `""`), version(other, time.Time{}, "Etag", `""`)},
		"a date, after 503": {version(archive, old), busy, busy, busy, version(other, old)},
		"whole as a range":  {version(archive, old, "Etag", `"a"`), wholeAsRange},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.Site(site, &lab.Origin{HTTP2: http2, Handler: inTurn(turns...), Link: flipOnce()})
				w.wantAbort(w.get(site), archive)
				w.wantFindings(want{obstacle: inspect.ObstacleChanged})
			})
		})
	}
}

// The origin goes on only when the proxy has tried another connection, which brings it nothing.
func TestStallNeverTurnsSlowIntoFailed(t *testing.T) {
	for name, later := range map[string]http.Handler{
		"the link works once": status(http.StatusForbidden),
		"the content differs": sized(lab.Bytes(2, len(archive))),
		"the origin is busy":  status(http.StatusServiceUnavailable),
		"it is as slow again": http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.config.StallTimeout = 200 * time.Millisecond
				tried := make(chan struct{}, 64)
				w.Site(site, &lab.Origin{HTTP2: http2, Handler: inTurn(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
					rw.Header().Set("Content-Length", strconv.Itoa(len(archive)))
					_, _ = rw.Write(archive[:midway])
					rw.(http.Flusher).Flush()
					<-tried
					time.Sleep(2 * moment) // It stays slow while the proxy weighs the other answer.
					_, _ = rw.Write(archive[midway:])
				}), http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
					tried <- struct{}{}
					later.ServeHTTP(rw, r)
				}))})
				w.wantBody(w.get(site), archive)
				w.wantFindings()
			})
		})
	}
}

func TestClientThatLeavesAStalledDownloadIsAFinding(t *testing.T) {
	w := newWorld(t, true)
	w.config.StallTimeout = 100 * time.Millisecond
	transport := w.transport()
	origin := w.Site(site, &lab.Origin{HTTP2: true, Link: lab.Once(lab.Stall, midway), Handler: inTurn(sized(archive), status(http.StatusForbidden))})
	resp := must(transport.RoundTrip(w.get(site)))
	lab.Eventually(w, true, func() bool { return len(origin.Requests()) == 2 })
	resp.Body.Close()
	w.wantFindings(want{cause: inspect.CauseSilent, obstacle: inspect.ObstacleClientLeft})
}

func TestDownloadThatKeepsBreakingIsFetchedInPieces(t *testing.T) {
	large := lab.Bytes(3, 17<<20+5) // more pieces than fetchers, so that one of those breaks too
	changed := bytes.Clone(large)
	changed[len(changed)-1]++
	for name, c := range map[string]struct {
		// eighth answers the eighth request, and later all after it.
		eighth, later http.Handler
		whole         bool
	}{
		"steady origin":      {lab.File(large), lab.File(large), true},
		"one piece refused":  {status(http.StatusTooManyRequests), lab.File(large), true},
		"new version midway": {lab.File(changed), lab.File(changed), false},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				turns := append(slices.Repeat([]http.Handler{lab.File(large)}, 7), c.eighth, c.later)
				link := lab.Always(lab.FlipDown, 1500<<10)
				origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: inTurn(turns...), Link: link})
				if !c.whole {
					w.wantAbort(w.get(site), large)
					w.wantAll(want{obstacle: inspect.ObstacleChanged})
					return
				}
				w.wantBody(w.get(site), large)
				var first, last int
				must(fmt.Sscanf(origin.Requests()[2].Header.Get("Range"), "bytes=%d-%d", &first, &last))
				if n := w.wantAll(want{remedy: inspect.RemedyRange}); last-first >= 1<<20 || n < 3 || n > link.Hits() {
					w.Errorf("%d findings for %d faults; the third request asked for %d bytes", n, link.Hits(), last-first+1)
				}
			})
		})
	}
}
