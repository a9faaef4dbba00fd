package proxy

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

var excuse = []byte("not now")

// notNow answers with code and excuse, and with Retry-After unless that is empty.
func notNow(code int, retryAfter string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(code)
		_, _ = w.Write(excuse)
	})
}

// closedForASecond asks for a second's patience, and then serves open. It turns away for good a client that comes back sooner.
func closedForASecond(open http.Handler) http.Handler {
	opens := sync.OnceValue(func() time.Time { return time.Now().Add(time.Second) })
	return inTurn(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		opens()
		notNow(http.StatusTooManyRequests, "1").ServeHTTP(w, r)
	}), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if time.Now().Before(opens()) {
			http.Error(w, "too soon", http.StatusForbidden)
			return
		}
		open.ServeHTTP(w, r)
	}))
}

func (w *world) wantRequests(origin *lab.Origin, n int) {
	w.Helper()
	if got := len(origin.Requests()); got != n {
		w.Errorf("%d requests, want %d", got, n)
	}
}

func TestReadIsTriedAgainWhileTheOriginIsBusy(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: inTurn(notNow(code, ""), sized(hello))})
				w.wantBody(w.get(site), hello)
				w.wantRequests(origin, 2)
				if f := w.wantFindings(want{kind: inspect.ServerError, outcome: inspect.Healed})[0]; f.Evidence.Status != code {
					w.Errorf("%+v", f.Evidence)
				}
			})
		})
	}
}

func TestClientGetsTheReplyOfAnOriginThatStaysBusy(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{Handler: inTurn(status(http.StatusBadGateway), notNow(http.StatusServiceUnavailable, ""))})
	if resp := w.wantBody(w.get(site), excuse); resp.StatusCode != http.StatusServiceUnavailable {
		t.Error(resp.Status)
	}
	f, tries := w.wantFindings(want{kind: inspect.ServerError})[0], len(origin.Requests())
	if f.Outcome == inspect.Healed || f.Evidence.Tries != tries || tries > 4 {
		t.Errorf("%d requests: %+v", tries, f)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	t.Run("in the first reply", func(t *testing.T) {
		w := newWorld(t, true)
		origin := w.Site(site, &lab.Origin{Handler: closedForASecond(sized(hello))})
		w.wantBody(w.get(site), hello)
		w.wantRequests(origin, 2)
		w.wantFindings(want{kind: inspect.ServerError, outcome: inspect.Healed})
	})
	t.Run("in the middle of a download", func(t *testing.T) {
		w := newWorld(t, true)
		origin := w.Site(site, &lab.Origin{Link: flipOnce(), Handler: inTurn(lab.File(archive), closedForASecond(lab.File(archive)))})
		w.wantBody(w.get(site), archive)
		w.wantRequests(origin, 3)
		w.wantFindings(want{kind: inspect.BadRecordMAC, remedy: inspect.RemedyRange})
	})
	t.Run("by giving up, if it is past the retry time", func(t *testing.T) {
		w := newWorld(t, true)
		origin := w.Site(site, &lab.Origin{Link: flipOnce(), Handler: inTurn(lab.File(archive), notNow(http.StatusTooManyRequests, "3600"), lab.File(archive))})
		w.wantAbort(w.get(site), archive)
		w.wantRequests(origin, 2)
		if f := w.wantFindings(want{kind: inspect.BadRecordMAC, obstacle: inspect.ObstacleStatus})[0]; f.Evidence.Status != http.StatusTooManyRequests {
			t.Errorf("%+v", f.Evidence)
		}
	})
}

func TestBusyReplyThatIsNotOursToRetryPassesUnchanged(t *testing.T) {
	t.Parallel()
	busy := []want{{kind: inspect.ServerError}}
	for name, c := range map[string]struct {
		method      string
		code        int
		retryAfter  string
		observeOnly bool
		wants       []want
	}{
		"a long wait":      {http.MethodGet, http.StatusTooManyRequests, "60", false, busy},
		"a distant date":   {http.MethodGet, http.StatusServiceUnavailable, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), false, busy},
		"an enormous wait": {http.MethodGet, http.StatusServiceUnavailable, "99999999999999999999", false, busy},
		"a lasting error":  {http.MethodGet, http.StatusInternalServerError, "", false, nil},
		"observe only":     {http.MethodGet, http.StatusBadGateway, "", true, nil},
		"POST":             {http.MethodPost, http.StatusServiceUnavailable, "1", false, nil},
		"PUT":              {http.MethodPut, http.StatusBadGateway, "", false, nil},
		"PATCH":            {http.MethodPatch, http.StatusGatewayTimeout, "", false, nil},
		"DELETE":           {http.MethodDelete, http.StatusTooManyRequests, "0", false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.config.ObserveOnly = c.observeOnly
				origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: inTurn(notNow(c.code, c.retryAfter), sized(hello))})
				resp := w.wantBody(request(c.method, w.URL(site, "/"), nil), excuse)
				if resp.StatusCode != c.code || resp.Header.Get("Retry-After") != c.retryAfter {
					w.Errorf("%s with %v", resp.Status, resp.Header)
				}
				w.wantRequests(origin, 1)
				w.wantFindings(c.wants...)
			})
		})
	}
}

// hangsUp breaks off every upload, each in another place than the one before, as damage would.
func hangsUp() http.Handler {
	var uploads atomic.Int64
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, uploads.Add(1)%5*100<<10)
		panic(http.ErrAbortHandler)
	})
}

// wantLinkNotBlamed stops the proxy, and fails unless it has found lost connections, and no damage.
func (w *world) wantLinkNotBlamed() {
	w.Helper()
	if w.wantAll(want{kind: inspect.ConnectionLost, outcome: inspect.Failed}) == 0 {
		w.Error("nothing was found")
	}
	for _, f := range recorded[inspect.Finding](w) {
		if f.Evidence.CleanRun != 0 {
			w.Errorf("a rate of damage on a clean path: %+v", f)
		}
	}
}

func TestOriginThatHangsUpOnEveryUploadGetsFewTries(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.config.RetryTime = time.Second // With no back-off, hundreds of tries fit into that.
		origin := w.Site(site, &lab.Origin{HTTP2: http2, Handler: hangsUp()})
		w.wantAbort(request(http.MethodPut, w.URL(site, "/"), make([]byte, 17<<20)), nil) // No socket buffers hold that.
		if tries := len(origin.Requests()); tries < 2 || tries > 6 {
			w.Errorf("%d tries", tries)
		}
		w.wantLinkNotBlamed()
	})
}

func TestUploadsToOneHostShareItsRetries(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{HTTP2: true, Handler: hangsUp()})
	const uploads, budget = 8, 10
	transport, began := w.transport(), time.Now()
	var all sync.WaitGroup
	for range uploads {
		all.Go(func() {
			if resp, _, err := fetch(transport, request(http.MethodPut, w.URL(site, "/"), archive)); err == nil {
				t.Errorf("an upload got %s", resp.Status)
			}
		})
	}
	all.Wait()
	// Each has its first try and one retry. The budget pays for the others, and gains one a second.
	if tries, most := len(origin.Requests()), 2*uploads+budget+int(time.Since(began).Seconds()); tries < 2*uploads || tries > most {
		t.Errorf("%d tries, want %d to %d", tries, 2*uploads, most)
	}
	w.wantLinkNotBlamed()
}
