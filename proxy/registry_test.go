package proxy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// A registry takes uploads as the OCI specification says, or drops one that was cut short.
type registry struct {
	dropsCut bool
	// dropsLate makes it do so only once it has told that upload's size.
	dropsLate bool
	// host, if set, is where it says that uploads are.
	host string
	// folder, if set, is where it keeps them in place of the usual one.
	folder string
	// surplus is how many bytes it counts that it does not have, as Quay does one.
	surplus int
	// ignoresRange makes it append a part wherever that claims to start.
	ignoresRange bool

	mu      sync.Mutex
	uploads map[string][]byte
	opened  int
}

func (g *registry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	id := path.Base(r.URL.Path)
	if r.Method == http.MethodPost {
		g.opened++
		id = fmt.Sprint(g.opened)
		g.uploads[id] = []byte{}
	}
	stored, from := g.uploads[id], r.Header.Get("Content-Range")
	switch {
	case r.Header.Get("Authorization") != "Bearer push":
		w.WriteHeader(http.StatusUnauthorized)
		return
	case stored == nil:
		w.WriteHeader(http.StatusNotFound)
		return
	case from != "" && !g.ignoresRange && !strings.HasPrefix(from, fmt.Sprint(len(stored), "-")):
		w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
		return
	}
	more, err := io.ReadAll(r.Body)
	stored = append(stored, more...)
	g.uploads[id] = stored
	if err != nil {
		if g.dropsCut {
			delete(g.uploads, id)
		}
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Location", g.host+cmp.Or(g.folder, "/v2/app/blobs/uploads/")+id+"?state="+fmt.Sprint(len(stored)))
	w.Header().Set("Range", fmt.Sprint("0-", max(0, len(stored)-1+g.surplus)))
	switch {
	case r.Method == http.MethodGet:
		if g.dropsLate {
			delete(g.uploads, id)
		}
		w.WriteHeader(http.StatusNoContent)
	case r.Method != http.MethodPut:
		w.WriteHeader(http.StatusAccepted)
	case r.URL.Query().Get("digest") == digestOf(stored):
		w.WriteHeader(http.StatusCreated)
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// push sends archive as Docker does or, if monolithic, all in the closing PUT. It returns that one's status.
func (w *world) push(monolithic bool) int {
	location := "/v2/app/blobs/uploads/"
	send := func(method, query string, body []byte) int {
		req := request(method, w.URL(site, location+query), body, "Authorization", "Bearer push")
		if method == http.MethodPatch {
			req.ContentLength = -1
		}
		resp := w.wantBody(req, nil)
		location = resp.Header.Get("Location")
		return resp.StatusCode
	}
	send(http.MethodPost, "", nil)
	last := archive
	if !monolithic {
		send(http.MethodPatch, "", archive)
		last = nil
	}
	return send(http.MethodPut, "&digest="+digestOf(archive), last)
}

func TestLayerIsHealedInTheWayThatTheRegistryAllows(t *testing.T) {
	for remedy, dropsCut := range map[inspect.Remedy]bool{inspect.RemedyResumeUpload: false, inspect.RemedyNewUpload: true} {
		for _, monolithic := range []bool{false, true} {
			t.Run(fmt.Sprint(remedy, " monolithic=", monolithic), func(t *testing.T) {
				eachProtocol(t, func(w *world, http2 bool) {
					w.Site(site, &lab.Origin{HTTP2: http2, Link: lab.Times(2, lab.FlipUp, midway), Handler: &registry{dropsCut: dropsCut, uploads: map[string][]byte{}}})
					if status := w.push(monolithic); status != http.StatusCreated {
						w.Errorf("status %d", status)
					}
					w.wantFindings(want{remedy: remedy}, want{remedy: remedy})
				})
			})
		}
	}
}

func TestLayerGoesToANewUploadIfTheRegistryDropsTheOldOneLate(t *testing.T) {
	for _, monolithic := range []bool{false, true} {
		t.Run(fmt.Sprint("monolithic=", monolithic), func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.Site(site, &lab.Origin{HTTP2: http2, Link: lab.Once(lab.FlipUp, midway), Handler: &registry{dropsLate: true, uploads: map[string][]byte{}}})
				if status := w.push(monolithic); status != http.StatusCreated {
					w.Errorf("status %d", status)
				}
				w.wantFindings(want{remedy: inspect.RemedyNewUpload})
			})
		})
	}
}

func TestLayerIsFollowedToAnAddressThatTheRegistryChose(t *testing.T) {
	t.Parallel()
	for remedy, dropsCut := range map[inspect.Remedy]bool{inspect.RemedyResumeUpload: false, inspect.RemedyNewUpload: true} {
		for _, monolithic := range []bool{false, true} {
			t.Run(fmt.Sprint(remedy, " monolithic=", monolithic), func(t *testing.T) {
				eachProtocol(t, func(w *world, http2 bool) {
					origin := w.Site(site, &lab.Origin{HTTP2: http2, Link: lab.Once(lab.FlipUp, midway), Handler: &registry{
						folder: "/sessions/", dropsCut: dropsCut, uploads: map[string][]byte{},
					}})
					if status := w.push(monolithic); status != http.StatusCreated {
						w.Errorf("status %d", status)
					}
					for _, r := range origin.Requests() {
						if (r.Method == http.MethodPost) != (r.URL.Path == "/v2/app/blobs/uploads/") {
							w.Errorf("%s %s", r.Method, r.URL)
						}
					}
					w.wantFindings(want{remedy: remedy})
				})
			})
		}
	}
}

func TestPATCHThatNoRegistryInvitedIsNoLayer(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{Link: lab.Once(lab.FlipUp, midway), Handler: &registry{folder: "/sessions/", uploads: map[string][]byte{"1": {}}}})
	w.wantAbort(request(http.MethodPatch, w.URL(site, "/sessions/1"), archive, "Authorization", "Bearer push"), nil)
	w.wantFindings(want{obstacle: inspect.ObstacleEffect})
	w.wantRequests(origin, 1)
}

// The rest of the layer is either refused, or stored with a byte missing, which only the digest shows.
func TestLayerStartsAfreshIfTheRegistryCountsAByteTooMany(t *testing.T) {
	t.Parallel()
	for _, ignoresRange := range []bool{false, true} {
		for _, monolithic := range []bool{false, true} {
			t.Run(fmt.Sprint("ignoresRange=", ignoresRange, " monolithic=", monolithic), func(t *testing.T) {
				eachProtocol(t, func(w *world, http2 bool) {
					quay := &registry{surplus: 1, ignoresRange: ignoresRange, uploads: map[string][]byte{}}
					w.Site(site, &lab.Origin{HTTP2: http2, Link: lab.Once(lab.FlipUp, midway), Handler: quay})
					if status := w.push(monolithic); status != http.StatusCreated {
						w.Errorf("status %d", status)
					}
					if w.wantAll(want{outcome: inspect.Healed}) == 0 {
						w.Error("the damage was not reported")
					}
					quay.mu.Lock()
					defer quay.mu.Unlock()
					if quay.opened != 2 {
						w.Errorf("%d uploads", quay.opened)
					}
				})
			})
		}
	}
}

func TestLayerCrossesALinkThatNeverCarriesItWhole(t *testing.T) {
	w := newWorld(t, true)
	link := lab.Always(lab.FlipUp, 200<<10)
	w.Site(site, &lab.Origin{Link: link, Handler: &registry{uploads: map[string][]byte{}}})
	if status := w.push(false); status != http.StatusCreated || link.Hits() < 10 {
		t.Errorf("status %d after %d faults", status, link.Hits())
	}
}

func TestLayerIsNotTakenToAnotherHost(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{Link: lab.Once(lab.FlipUp, midway), Handler: &registry{host: "https://other.test", uploads: map[string][]byte{"1": {}}, opened: 1}})
	w.wantAbort(request(http.MethodPatch, w.URL(site, "/v2/app/blobs/uploads/1"), archive, "Authorization", "Bearer push"), nil)
	w.wantFindings(want{obstacle: inspect.ObstacleStatus})
	if n := len(origin.Requests()); n != 3 { // the PATCH, the question and the new upload
		t.Errorf("%d requests", n)
	}
}

func TestRepeatedPUTThatIsRefusedIsNotCalledHealed(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Link: lab.Once(lab.FlipUp, midway), Handler: inTurn(store(archive), status(http.StatusNotFound))})
	if resp := w.wantBody(request(http.MethodPut, w.URL(site, "/"), archive), nil); resp.StatusCode != http.StatusNotFound {
		t.Error(resp.Status)
	}
	if f := w.wantFindings(want{outcome: inspect.Failed, obstacle: inspect.ObstacleStatus})[0]; f.Evidence.Status != http.StatusNotFound {
		t.Errorf("%+v", f.Evidence)
	}
}
