package proxy

import (
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// An azureWrite is a PUT to a blob. Its headers come in pairs, and follow X-Ms-Version; the last of a name counts.
type azureWrite struct {
	host, query string
	body        []byte
	headers     []string
}

func (a azureWrite) with(headers ...string) azureWrite {
	a.headers = slices.Concat(a.headers, headers)
	return a
}

func (a azureWrite) at(host, query string) azureWrite {
	a.host, a.query = host, query
	return a
}

// The writes with which Terraform locks and saves its state.
var (
	acquireLease = azureWrite{blob, "comp=lease", nil, []string{"X-Ms-Lease-Action", "acquire", "X-Ms-Proposed-Lease-Id", "7", "X-Ms-Lease-Duration", "-1"}}
	putState     = azureWrite{blob, "", hello, []string{"X-Ms-Lease-Id", "7", "X-Ms-Blob-Type", "BlockBlob"}}
	putLockInfo  = azureWrite{blob, "comp=metadata", nil, []string{"X-Ms-Lease-Id", "7", "X-Ms-Meta-Terraformlockid", "a"}}
	releaseLease = azureWrite{blob, "comp=lease", nil, []string{"X-Ms-Lease-Action", "release", "X-Ms-Lease-Id", "7"}}
)

func (w *world) requestOf(a azureWrite) *http.Request {
	return request(http.MethodPut, w.URL(a.host, "/state/prod.tfstate?"+a.query), a.body, slices.Concat([]string{"X-Ms-Version", "2023-11-03"}, a.headers)...)
}

// loseReply takes all of a request, and hangs up.
var loseReply = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
})

// loseReplyTo returns a's request, and an origin that loses its reply. That answers a second one as [store] does.
func (w *world) loseReplyTo(a azureWrite, http2 bool) (*http.Request, *lab.Origin) {
	origin := w.Site(a.host, &lab.Origin{HTTP2: http2, Handler: inTurn(loseReply, store(a.body))})
	return w.requestOf(a), origin
}

func TestAzureWriteWithOneEffectIsRepeatedWhenItsReplyIsLost(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]azureWrite{
		"acquiring a lease":        acquireLease,
		"a leased blob":            putState,
		"a leased blob's metadata": putLockInfo,
		"with a signature":         putState.at(blob, "sv=2023-11-03&sp=rw&se=2030-01-01&sig=a%2Bb&timeout=30"),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				req, origin := w.loseReplyTo(write, http2)
				w.wantBody(req, []byte("true"))
				if got := origin.Requests(); len(got) != 2 || got[0].RequestURI != got[1].RequestURI || !cmp.Equal(got[0].Header, got[1].Header) {
					w.Errorf("want the same request twice: %+v", got)
				}
				if http2 {
					w.wantFindings(want{kind: inspect.ConnectionLost, outcome: inspect.Healed, remedy: inspect.RemedyResend})
				} else {
					w.wantFindings() // It looks like the end of an idle connection, which is no fault.
				}
			})
		})
	}
}

func TestLookAlikeOfAnAzureWriteIsNotRepeated(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]azureWrite{
		"releasing an unseen lease":  releaseLease,
		"breaking a lease":           acquireLease.with("X-Ms-Lease-Action", "break"),
		"a lease that expires":       acquireLease.with("X-Ms-Lease-Duration", "60"),
		"a lease that Azure names":   acquireLease.with("X-Ms-Proposed-Lease-Id", ""),
		"a blob with no lease":       putState.with("X-Ms-Lease-Id", ""),
		"metadata with no lease":     putLockInfo.with("X-Ms-Lease-Id", ""),
		"an append blob":             putState.with("X-Ms-Blob-Type", "AppendBlob"),
		"a copy":                     putState.with("X-Ms-Copy-Source", "https://other.test/a"),
		"a condition":                putState.with("If-Match", `"a"`),
		"a condition on tags":        putLockInfo.with("X-Ms-If-Tags", "a='b'"),
		"no version":                 putState.with("X-Ms-Version", ""),
		"appending a block":          putState.at(blob, "comp=appendblock"),
		"a snapshot":                 putLockInfo.at(blob, "comp=snapshot"),
		"two operations":             putLockInfo.at(blob, "comp=metadata&comp=snapshot"),
		"an operation in disguise":   putState.at(blob, "comp=snapshot;a"),
		"an unknown parameter":       putLockInfo.at(blob, "comp=metadata&restype=container"),
		"another host":               putState.at(site, ""),
		"a host that only starts so": putState.at(blob+".test", ""),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				req, origin := w.loseReplyTo(write, http2)
				w.wantAbort(req, nil)
				w.wantRequests(origin, 1)
				w.wantFindings(want{kind: inspect.ConnectionLost, outcome: inspect.Unsafe})
			})
		})
	}
}

// azureSays answers with status, and with an error's code and body unless code is empty.
func azureSays(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if code != "" {
			w.Header().Set("X-Ms-Error-Code", code)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, code)
	}
}

func TestReleaseOfALeaseThatWasJustHeld(t *testing.T) {
	t.Parallel()
	const gone, mismatch, aborted = "LeaseNotPresentWithLeaseOperation", "LeaseIdMismatchWithLeaseOperation", 0
	done := azureSays(http.StatusOK, "")
	for name, c := range map[string]struct {
		before  azureWrite
		replies []http.Handler // The first is to the write before.
		status  int
		code    string
	}{
		"the first has worked":             {putLockInfo, []http.Handler{done, loseReply, azureSays(409, gone)}, 200, ""},
		"another has taken it since":       {acquireLease, []http.Handler{done, loseReply, azureSays(409, mismatch)}, 200, ""},
		"the first had no effect":          {putLockInfo, []http.Handler{done, loseReply, done}, 200, ""},
		"the second is refused otherwise":  {putLockInfo, []http.Handler{done, loseReply, azureSays(409, "ContainerBeingDeleted")}, 409, "ContainerBeingDeleted"},
		"the only one is refused":          {putLockInfo, []http.Handler{done, azureSays(409, gone)}, 409, gone},
		"the lease was already lost":       {putLockInfo, []http.Handler{azureSays(412, "LeaseLost"), loseReply}, aborted, ""},
		"another lease is the one we know": {putLockInfo.with("X-Ms-Lease-Id", "8"), []http.Handler{done, loseReply}, aborted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				origin := w.Site(blob, &lab.Origin{HTTP2: http2, Handler: inTurn(c.replies...)})
				if _, _, err := fetch(w.transport(), w.requestOf(c.before)); err != nil {
					w.Fatal(err)
				}
				reply, body, err := fetch(w.transport(), w.requestOf(releaseLease))
				if (err != nil) != (c.status == aborted) || err == nil && (reply.StatusCode != c.status || string(body) != c.code || reply.Header.Get("X-Ms-Error-Code") != c.code) {
					w.Errorf("got %+v, %q, %v; want %d %q", reply, body, err, c.status, c.code)
				}
				w.wantRequests(origin, len(c.replies))
			})
		})
	}
}
