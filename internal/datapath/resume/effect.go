package resume

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"
)

// An effect is what a request does to its origin. It is found once, and decides all that may be done with the request.
type effect int

const (
	// effectUnknown is that of a POST, and of all else that may do something new each time.
	effectUnknown effect = iota
	// effectNone is that of a safe method (RFC 9110, section 9.2.1).
	effectNone
	// effectQuery is that of a POST which only asks. Its replies may differ each time.
	effectQuery
	// effectFetch is that of git's query, whose reply is a pack.
	effectFetch
	// effectReplace is that of a PUT which stores its body once it has all of it.
	effectReplace
	// effectConditional is that of a PUT which depends on what is there, or appends.
	effectConditional
	// effectLayer is that of a request which appends to an upload in a container registry.
	effectLayer
	// effectStream is that of an event stream, a gRPC call or an upgrade.
	effectStream
)

func (e effect) reads() bool { return e == effectNone || e == effectQuery || e == effectFetch }

// A query is a kind of POST that is known to have no effect. No rule by verb would be safe (RFC 9110, section 9.2.2).
type query struct {
	pathEnd, mediaType string
	effect             effect
	// confirm, if not nil, must accept the body.
	confirm func(body []byte) bool
}

var queries = []query{
	{"/git-upload-pack", "application/x-git-upload-pack-request", effectFetch, nil},
	{"/objects/batch", "application/vnd.git-lfs+json", effectQuery, asksForDownload},
	{"/-/npm/v1/security/advisories/bulk", "application/json", effectQuery, nil},
}

// classify finds the effect of req. It may read a small body, and then replaces req.Body with one that yields the same.
func classify(req *http.Request) effect {
	switch method := req.Method; {
	case streams(req.Header):
		return effectStream
	case method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions:
		return effectNone
	case (method == http.MethodPatch || method == http.MethodPut) && uploadsPath(req.URL.Path) != "":
		return effectLayer
	case method == http.MethodPut && conditional(req):
		return effectConditional
	case method == http.MethodPut:
		return effectReplace
	case method == http.MethodPost:
		return effectOfPost(req)
	}
	return effectUnknown
}

func effectOfPost(req *http.Request) effect {
	for _, q := range queries {
		if !strings.HasSuffix(req.URL.Path, q.pathEnd) || req.URL.RawQuery != "" {
			continue
		}
		mediaType, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
		if mediaType == q.mediaType && (q.confirm == nil || q.confirm(peekBody(req))) {
			return q.effect
		}
	}
	return effectUnknown
}

// peekLimit holds an LFS batch of some thousand objects. git-lfs asks for a hundred at a time.
const peekLimit = 256 << 10

// peekBody returns the body of req if it is small, and its client sends it unasked.
func peekBody(req *http.Request) []byte {
	if req.ContentLength <= 0 || req.ContentLength > peekLimit || req.Header.Get("Expect") != "" {
		return nil
	}
	body, _ := io.ReadAll(req.Body) // The next read meets the same error.
	req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), req.Body))
	return body
}

// asksForDownload takes no object in which two parsers could find different operations.
func asksForDownload(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid(body) {
		return false
	}
	found := false
	for decoder.More() {
		token, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return false
		}
		if name, _ := token.(string); strings.EqualFold(name, "operation") {
			if name != "operation" || string(value) != `"download"` {
				return false
			}
			found = true
		}
	}
	return found
}

// conditional knows HTTP's own conditions, each cloud's ("x-ms-if-tags",
// "x-goog-if-generation-match", "ifGenerationMatch=") and their appending PUTs.
func conditional(req *http.Request) bool {
	for name, values := range req.Header {
		if name == "If-None-Match" && values[0] == "*" && storesAtomically(req.Header) {
			continue
		}
		if strings.HasPrefix(name, "If-") || strings.Contains(name, "-If-") ||
			strings.HasPrefix(name, "X-Ms-Blob-Condition-") || name == "X-Amz-Write-Offset-Bytes" {
			return true
		}
	}
	query := strings.ToLower(req.URL.RawQuery)
	return strings.Contains(query, "generationmatch=") || strings.Contains(query, "generationnotmatch=") ||
		strings.Contains(query, "comp=appendblock")
}

// storesAtomically knows Azure's Put Blob and S3's PutObject. A body that is cut short leaves
// nothing there, so "only if it does not exist" still holds for a second try.
func storesAtomically(header http.Header) bool {
	return header.Get("X-Ms-Blob-Type") == "BlockBlob" || header.Get("X-Amz-Content-Sha256") != ""
}

// streams reports whether a request's or a reply's header starts something that has no end to repeat up to.
func streams(header http.Header) bool {
	kind := strings.ToLower(header.Get("Content-Type"))
	return strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "text/event-stream") ||
		header.Get("Upgrade") != "" && strings.Contains(strings.ToLower(header.Get("Connection")), "upgrade")
}

// logsInConnection reports whether req is a step of NTLM or Negotiate.
func logsInConnection(req *http.Request) bool {
	scheme, _, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "NTLM") || strings.EqualFold(scheme, "Negotiate")
}
