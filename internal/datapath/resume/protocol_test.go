package resume

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

func headerOf(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func requestOf(method, target string, headers ...string) *http.Request {
	req := httptest.NewRequest(method, target, nil)
	req.Header = headerOf(headers...)
	return req
}

func TestMayThisBeSentAgain(t *testing.T) {
	const yes = inspect.Obstacle("")
	for s, want := range map[situation]inspect.Obstacle{
		{effectNone, reachedWhole, false}:          yes,
		{effectNone, reachedWhole, true}:           inspect.ObstacleTooLarge,
		{effectOnce, reachedWhole, false}:          yes,
		{effectOnce, reachedWhole, true}:           inspect.ObstacleTooLarge,
		{effectStream, reachedNothing, false}:      yes,
		{effectStream, reachedWhole, false}:        inspect.ObstacleStream,
		{effectUnknown, reachedNothing, false}:     yes,
		{effectUnknown, reachedNothing, true}:      inspect.ObstacleTooLarge,
		{effectUnknown, reachedPart, false}:        inspect.ObstacleEffect,
		{effectUnknown, reachedWhole, false}:       inspect.ObstacleEffect,
		{effectReplace, reachedPart, false}:        yes,
		{effectReplace, reachedPart, true}:         inspect.ObstacleTooLarge,
		{effectReplace, reachedWhole, false}:       inspect.ObstacleEffect,
		{effectConditional, reachedNothing, false}: yes,
		{effectConditional, reachedPart, false}:    inspect.ObstacleConditional,
		{effectLayer, reachedPart, false}:          yes,
		{effectLayer, reachedPart, true}:           inspect.ObstacleTooLarge,
	} {
		if got := s.obstacle(); got != want {
			t.Errorf("%+v: %q, want %q", s, got, want)
		}
	}
}

func TestClassify(t *testing.T) {
	const kind, fetch = "Content-Type", "application/x-git-upload-pack-request"
	for req, want := range map[*http.Request]effect{
		requestOf("GET", "/", "If-Match", "a"): effectNone,
		requestOf("HEAD", "/"):                 effectNone,
		requestOf("OPTIONS", "/"):              effectNone,
		requestOf("GET", "/", "Connection", "upgrade", "Upgrade", "websocket"): effectStream,
		requestOf("POST", "/", kind, "application/grpc+proto"):                 effectStream,
		requestOf("POST", "/", "Idempotency-Key", "1"):                         effectUnknown,
		requestOf("PATCH", "/"):                                                effectUnknown,
		requestOf("DELETE", "/v2/app/blobs/uploads/1"):                         effectUnknown,
		requestOf("PROPFIND", "/"):                                             effectUnknown,

		requestOf("POST", "/a.git/git-upload-pack", kind, fetch):                                             effectNone,
		requestOf("POST", "/a.git/git-upload-pack"):                                                          effectUnknown,
		requestOf("POST", "/a.git/git-upload-pack?service=git-receive-pack", kind, fetch):                    effectUnknown,
		requestOf("POST", "/a.git/git-receive-pack", kind, fetch):                                            effectUnknown,
		requestOf("POST", "/git-upload-pack/deploy", kind, fetch):                                            effectUnknown,
		requestOf("POST", "/npm/-/npm/v1/security/advisories/bulk", kind, "application/json; charset=utf-8"): effectNone,

		requestOf("PATCH", "/v2/team/app/blobs/uploads/1?_state=a"):  effectLayer,
		requestOf("PUT", "/v2/app/blobs/uploads/1?digest=sha256:00"): effectLayer,
		requestOf("POST", "/v2/app/blobs/uploads/"):                  effectUnknown,
		requestOf("PUT", "/v2/app/manifests/1"):                      effectReplace,

		requestOf("PUT", "/b?comp=block&blockid=AA", "X-Ms-Lease-Id", "1"):          effectReplace,
		requestOf("PUT", "/b", "If-None-Match", "*", "X-Ms-Blob-Type", "BlockBlob"): effectReplace,
		requestOf("PUT", "/b", "If-Match", "*", "X-Ms-Blob-Type", "BlockBlob"):      effectConditional,
		requestOf("PUT", "/b", "If-None-Match", "*"):                                effectConditional,
		requestOf("PUT", "/b", "x-ms-if-tags", "a"):                                 effectConditional,
		requestOf("PUT", "/b", "x-goog-if-generation-match", "0"):                   effectConditional,
		requestOf("PUT", "/b?ifGenerationMatch=0"):                                  effectConditional,
		requestOf("PUT", "/b?ifMetagenerationNotMatch=1"):                           effectConditional,
		requestOf("PUT", "/b?comp=appendblock"):                                     effectConditional,
	} {
		if got := classify(req); got != want {
			t.Errorf("%s %v %v: %d, want %d", req.Method, req.URL, req.Header, got, want)
		}
	}
}

func TestOnlyAnLFSDownloadIsAQuery(t *testing.T) {
	for body, want := range map[string]effect{
		`{"operation": "download", "objects": [{"oid": "a"}]}`: effectNone,
		`{"operation":"upload"}`:                               effectUnknown,
		`{"operation":"download","operation":"upload"}`:        effectUnknown,
		`{"operation":"upload","Operation":"download"}`:        effectUnknown,
		`{"objects":[{"operation":"download"}]}`:               effectUnknown,
		`{"operation":"download"`:                              effectUnknown,
	} {
		req := httptest.NewRequest(http.MethodPost, "/a.git/info/lfs/objects/batch", strings.NewReader(body))
		req.Header.Set("Content-Type", "application/vnd.git-lfs+json; charset=utf-8")
		got := classify(req)
		if after, _ := io.ReadAll(req.Body); got != want || string(after) != body {
			t.Errorf("%s: %d, want %d; the body is now %s", body, got, want, after)
		}
	}
}

func classify(req *http.Request) effect { return effectAt("a.test", req) }

func effectAt(host string, req *http.Request) effect {
	return protocolOf(&exchange{healer: NewHealer(Config{}), route: dial.Route{Target: inspect.Target{Host: host}}, call: upstream.Call{Request: req}}).effect
}

func TestOnlyAzuresLeaseAndLeasedWritesAreRepeated(t *testing.T) {
	const blob = "acct.blob.core.windows.net"
	put := func(target string, fields ...string) *http.Request {
		return requestOf("PUT", target, append(fields, "X-Ms-Version", "2023-11-03")...)
	}
	lease := func(action string, more ...string) *http.Request {
		return put("/c/b?comp=lease&sv=1&sig=x", append(more, "X-Ms-Lease-Action", action, "X-Ms-Lease-Duration", "-1")...)
	}
	proposed, whole := []string{"X-Ms-Proposed-Lease-Id", "id"}, []string{"X-Ms-Blob-Type", "BlockBlob", "X-Ms-Lease-Id", "id"}
	for req, want := range map[*http.Request]bool{
		lease("acquire", proposed...):                    true,
		put("/c/b", whole...):                            true,
		put("/c/b?comp=metadata", "X-Ms-Lease-Id", "id"): true,

		lease("acquire"):                                       false,
		lease("release", proposed...):                          false,
		lease("change", proposed...):                           false,
		put("/c/b", whole[:2]...):                              false,
		put("/c/b?comp=metadata"):                              false,
		put("/c/b?comp=appendblock", whole...):                 false,
		put("/c/b?comp=snapshot", whole...):                    false,
		put("/c/b?Comp=snapshot", whole...):                    false,
		put("/c/b", append(whole, "If-Match", "x")...):         false,
		put("/c/b", append(whole, "If-None-Match", "*")...):    false,
		put("/c/b", append(whole, "X-Ms-Copy-Source", "x")...): false,
	} {
		if got := effectAt(blob, req) == effectOnce; got != want || effectAt("blob.test", req) == effectOnce {
			t.Errorf("%s %v: repeated %v", req.URL, req.Header, got)
		}
	}
}
