package forward

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// These are the header rules of every path: plain and decrypted, HTTP/1 and HTTP/2. All other fields pass as they came.

// dropHopFields removes what concerns one connection only (RFC 9110, section 7.6.1).
// Connection cannot name away a field that ends or routes the message.
func dropHopFields(header http.Header) {
	for _, list := range header["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			switch name = http.CanonicalHeaderKey(strings.TrimSpace(name)); name {
			case "Content-Length", "Transfer-Encoding", "Host", "Te":
			default:
				delete(header, name)
			}
		}
	}
	delete(header, "Connection")
	delete(header, "Keep-Alive")
	delete(header, "Proxy-Connection")
}

// prepareRequest makes req fit for the next connection. That stays open if it can, whatever the client does with its own.
func prepareRequest(req *http.Request) {
	header := req.Header
	if httpguts.HeaderValuesContainsToken(header["Connection"], "Upgrade") {
		delete(header, "Proxy-Connection")
		return // The next connection becomes the client's own.
	}
	askedToClose := httpguts.HeaderValuesContainsToken(header["Connection"], "close")
	namesTE := httpguts.HeaderValuesContainsToken(header["Connection"], "TE")
	dropHopFields(header)
	switch {
	case !req.ProtoAtLeast(1, 1) && !req.Close:
		header.Set("Connection", "keep-alive")
	case req.ProtoAtLeast(1, 1) && askedToClose:
		req.Close = false
	}
	if namesTE { // Trailers and codings pass through, so the client's wish holds for the next connection too.
		header.Add("Connection", "TE")
	}
}

// prepareReply makes the head of an HTTP/1 reply fit for the client's connection, which ends with it if last is set.
func prepareReply(reply *http.Response, req *http.Request, last bool) {
	dropHopFields(reply.Header)
	if last {
		reply.Header.Set("Connection", "close")
	} else if !req.ProtoAtLeast(1, 1) || !reply.ProtoAtLeast(1, 1) {
		reply.Header.Set("Connection", "keep-alive")
	}
}
