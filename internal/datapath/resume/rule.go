package resume

import (
	"net/http"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// reach is how much of a request may have got to the origin.
type reach int

const (
	reachedNothing reach = iota // no byte was written, or the origin said that it did not take the request
	reachedPart                 // the body was cut short, or the origin answered it with a bad-MAC alert
	reachedWhole
)

// A situation is all that decides whether a request may be sent again.
type situation struct {
	method      string
	reach       reach
	conditional bool // it is a PUT whose effect depends on what is there
	stream      bool // it is an event stream, a gRPC call or an upgrade
	bodyLost    bool // some of its body has been read and not kept
}

// obstacle answers "may this be sent again?". It returns "" for yes, and otherwise why not.
func (s situation) obstacle() inspect.Obstacle {
	switch {
	case s.reach == reachedNothing:
	case s.stream:
		return inspect.ObstacleStream
	case safe(s.method):
	case s.method != http.MethodPut || s.reach == reachedWhole:
		return inspect.ObstacleEffect
	case s.conditional:
		return inspect.ObstacleConditional
	}
	if s.bodyLost {
		return inspect.ObstacleTooLarge
	}
	return ""
}

// safe reports whether a method has no effect (RFC 9110, section 9.2.1).
func safe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// conditional knows HTTP's own conditions, each cloud's ("x-ms-if-tags",
// "x-goog-if-generation-match", "ifGenerationMatch=") and their appending PUTs.
func conditional(req *http.Request) bool {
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
