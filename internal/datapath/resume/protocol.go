package resume

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// An effect is what a request does to its origin. It is found once, and decides all that may be done with the request.
type effect int

const (
	// effectUnknown is that of a POST, and of all else that may do something new each time.
	effectUnknown effect = iota
	// effectNone is that of a safe method (RFC 9110, section 9.2.1), and of a POST which only asks.
	effectNone
	// effectOnce is that of a write which has one effect however often it is sent.
	effectOnce
	// effectReplace is that of a PUT which stores its body once it has all of it.
	effectReplace
	// effectConditional is that of a PUT which depends on what is there, or appends.
	effectConditional
	// effectLayer is that of a request which appends to an upload in a container registry.
	effectLayer
	// effectStream is that of an event stream, a gRPC call or an upgrade.
	effectStream
)

// A protocol is a kind of request, and what to send next when one has broken. A new one is a value in a file of its own, and an entry in [protocols].
type protocol struct {
	// claims picks its requests.
	claims func(*exchange) bool
	effect effect
	// again sends what stands for a request that has reached the origin before. Nil sends the same request.
	again func(*exchange) (inspect.Remedy, error)
	// review sees the head of each reply, and may edit it, or refuse it with a [*mismatch]. It may be nil.
	review func(*exchange, *http.Response) error
	// hold gives a good reply its body, if that differs each time. Nil passes it on as it comes, and resumes it by Range or by repeating.
	hold func(*exchange, *Reply) error
}

// protocols has the narrowest first. The last claims all.
var protocols = []*protocol{
	{effect: effectStream, claims: func(x *exchange) bool { return streams(x.call.Header) }},
	{effect: effectNone, claims: byMethod(http.MethodGet, http.MethodHead, http.MethodOptions)},
	&gitFetch,
	// No rule by verb would be safe (RFC 9110, section 9.2.2), so each POST that only asks is named.
	{effect: effectNone, hold: holdQuery, claims: func(x *exchange) bool {
		return posts(x, "/objects/batch", "application/vnd.git-lfs+json") && asksForDownload(peekBody(x.call.Request))
	}},
	{effect: effectNone, hold: holdQuery, claims: func(x *exchange) bool { return posts(x, "/-/npm/v1/security/advisories/bulk", "application/json") }},
	&registryOpening, &registryLayer,
	&azureState, &azureRelease,
	{effect: effectConditional, claims: func(x *exchange) bool { return x.call.Method == http.MethodPut && conditional(x.call.Request) }},
	{effect: effectReplace, claims: byMethod(http.MethodPut)},
	{effect: effectUnknown, claims: func(*exchange) bool { return true }},
}

// protocolOf may read a small body, and then replaces the request's with one that yields the same.
func protocolOf(x *exchange) *protocol {
	return protocols[slices.IndexFunc(protocols, func(p *protocol) bool { return p.claims(x) })]
}

func byMethod(methods ...string) func(*exchange) bool {
	return func(x *exchange) bool { return slices.Contains(methods, x.call.Method) }
}

func posts(x *exchange, pathEnd, mediaType string) bool {
	if x.call.Method != http.MethodPost || !strings.HasSuffix(x.call.URL.Path, pathEnd) || x.call.URL.RawQuery != "" {
		return false
	}
	given, _, _ := mime.ParseMediaType(x.call.Header.Get("Content-Type"))
	return given == mediaType
}

func holdQuery(x *exchange, reply *Reply) error { return x.holdWhole(reply, nil) }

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

// conditional reports whether a second try of a PUT that was cut short could fare otherwise than the first.
func conditional(req *http.Request) bool {
	if req.Header.Get("If-None-Match") == "*" && storesAtomically(req.Header) {
		req = req.Clone(req.Context())
		req.Header.Del("If-None-Match")
	}
	return hasCondition(req)
}

// hasCondition knows HTTP's own, each cloud's ("x-ms-if-tags", "x-goog-if-generation-match", "ifGenerationMatch=") and their appending PUTs.
func hasCondition(req *http.Request) bool {
	for name := range req.Header {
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
