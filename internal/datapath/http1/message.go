package http1

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ReadRequest reads a head. RequestURI is the target as it was sent, and the header keeps
// Host and the framing fields. Any failure after the first byte is an [*UnparsedError].
func ReadRequest(r *bufio.Reader) (*http.Request, error) {
	head, err := readHead(r, startsRequest)
	if err == nil && len(head) <= len("\r\n") { // Some clients end a body with one (RFC 9112, section 2.2).
		head, err = readHead(r, startsRequest)
	}
	switch {
	case head == "":
		return nil, err
	case err != nil:
		return nil, &UnparsedError{head, err}
	}
	line, fields := cutLine(head)
	req := new(http.Request)
	if !parseRequestLine(line, req) {
		return nil, &UnparsedError{head, ErrMalformed}
	}
	m, ok := parseMessage(fields, req.ProtoMinor)
	if !ok {
		return nil, &UnparsedError{head, ErrMalformed}
	}
	req.Header, req.Host, req.Close = m.header, m.header.Get("Host"), m.last
	switch {
	case m.chunked:
		req.ContentLength, req.TransferEncoding, req.Trailer = -1, []string{"chunked"}, http.Header{}
		req.Body = &chunkedBody{reader: r, trailer: req.Trailer}
	case m.length > 0:
		req.ContentLength, req.Body = m.length, &sizedBody{r, m.length}
	}
	return req, nil
}

func startsRequest(start []byte) bool {
	line, _, whole := bytes.Cut(start, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	if whole {
		return parseRequestLine(string(line), new(http.Request))
	}
	method, _, _ := bytes.Cut(line, []byte(" "))
	return !bytes.ContainsFunc(method, notToken)
}

func parseRequestLine(line string, req *http.Request) bool {
	method, rest, _ := strings.Cut(line, " ")
	space := strings.LastIndexByte(rest, ' ')
	if space <= 0 || !httpguts.ValidHeaderFieldName(method) || strings.Contains(rest, "\r") {
		return false
	}
	req.Method, req.Proto = method, rest[space+1:]
	SetTarget(req, rest[:space])
	req.ProtoMajor, req.ProtoMinor, _ = http.ParseHTTPVersion(req.Proto)
	return req.ProtoMajor == 1
}

// SetTarget gives a request its target, and a URL with the parts of that, unescaped nowhere.
func SetTarget(req *http.Request, target string) {
	req.RequestURI, req.URL = target, new(url.URL)
	scheme, rest, absolute := strings.Cut(target, "://")
	switch {
	case req.Method == http.MethodConnect:
		req.URL.Host = target
		return
	case absolute && !strings.ContainsFunc(scheme, notToken):
		end := strings.IndexAny(rest+"/", "/?")
		authority := rest[:end]
		req.URL.Scheme, req.URL.Host, target = strings.ToLower(scheme), authority[strings.LastIndexByte(authority, '@')+1:], rest[end:]
	}
	req.URL.Path, req.URL.RawQuery, req.URL.ForceQuery = strings.Cut(target, "?")
}

// OriginForm returns the target of a request without its scheme and host (RFC 9112, section 3.2.1).
func OriginForm(u *url.URL) string {
	target := u.Path
	if target == "" {
		target = "/"
	}
	if u.ForceQuery || u.RawQuery != "" {
		target += "?" + u.RawQuery
	}
	return target
}

// ReadResponse reads the head of one reply to req, which may be an interim one. If what follows it
// is no HTTP message, as after a 101, or has no clear end, the error is an [*UnparsedError].
func ReadResponse(r *bufio.Reader, req *http.Request) (*http.Response, error) {
	head, err := readHead(r, startsResponse)
	if errors.Is(err, ErrMalformed) || errors.Is(err, ErrTooLong) {
		return nil, &UnparsedError{head, err}
	} else if err != nil {
		return nil, err
	}
	line, fields := cutLine(head)
	reply := &http.Response{Request: req, Body: http.NoBody}
	if !parseStatusLine(line, reply) {
		return nil, &UnparsedError{head, ErrMalformed}
	}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return nil, &UnparsedError{head, ErrSwitched}
	}
	m, ok := parseMessage(fields, reply.ProtoMinor)
	if !ok {
		return nil, &UnparsedError{head, ErrMalformed}
	}
	reply.Header, reply.Close, reply.ContentLength = m.header, m.last, m.length
	switch {
	case !HasBody(req.Method, reply.StatusCode) || m.length == 0:
	case m.chunked:
		reply.TransferEncoding, reply.Trailer = []string{"chunked"}, http.Header{}
		reply.Body = &chunkedBody{reader: r, trailer: reply.Trailer}
	default:
		reply.Body, reply.Close = &sizedBody{r, m.length}, m.last || m.length < 0
	}
	return reply, nil
}

// ErrSwitched is why the bytes of a 101 are given back.
var ErrSwitched = errors.New("the server has switched protocols")

// HasBody reports whether a reply may have one (RFC 9112, section 6.3).
func HasBody(method string, status int) bool {
	return method != http.MethodHead && status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

func startsResponse(start []byte) bool {
	const prefix = "HTTP/1."
	n := min(len(start), len(prefix))
	return string(start[:n]) == prefix[:n]
}

func parseStatusLine(line string, reply *http.Response) bool {
	reply.Proto, reply.Status, _ = strings.Cut(line, " ")
	reply.ProtoMajor, reply.ProtoMinor, _ = http.ParseHTTPVersion(reply.Proto)
	digits, _, _ := strings.Cut(reply.Status, " ")
	reply.StatusCode, _ = strconv.Atoi(digits)
	return reply.ProtoMajor == 1 && len(digits) == 3 && reply.StatusCode >= 100 && !strings.Contains(line, "\r")
}

// A message is a header, and what that says of its body and its connection.
type message struct {
	header  http.Header
	length  int64 // -1 if the header gives none
	chunked bool
	// last says that the connection ends with this message. One that is irregular is never trusted with another.
	last bool
}

// parseMessage follows RFC 9112, sections 6.3 and 9.3.
func parseMessage(fields string, minorVersion int) (m message, ok bool) {
	var odd bool
	m.header, odd, ok = parseFields(fields)
	if !ok {
		return m, false
	}
	m.length = -1
	lengths, codings := list(m.header["Content-Length"]), list(m.header["Transfer-Encoding"])
	for _, digits := range lengths {
		length, err := strconv.ParseUint(digits, 10, 63)
		if err != nil || m.length >= 0 && int64(length) != m.length {
			return m, false
		}
		m.length = int64(length)
	}
	if len(codings) > 0 {
		m.chunked = true
		if !strings.EqualFold(codings[len(codings)-1], "chunked") || minorVersion == 0 || len(lengths) > 0 {
			return m, false
		}
	}
	connection := m.header["Connection"]
	m.last = odd || len(lengths) > 1 || len(codings) > 1 || httpguts.HeaderValuesContainsToken(connection, "close") ||
		minorVersion == 0 && !httpguts.HeaderValuesContainsToken(connection, "keep-alive")
	return m, true
}

func list(values []string) (items []string) {
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			items = append(items, trim(item))
		}
	}
	return items
}

// WriteRequestHead writes a request's line and header. Errors stay with w until it is flushed.
func WriteRequestHead(w *bufio.Writer, method, target, proto string, header http.Header) {
	writeLine(w, method, " ", target, " ", proto)
	writeFields(w, header)
}

// WriteResponseHead writes a reply's line and header. Errors stay with w until it is flushed.
func WriteResponseHead(w *bufio.Writer, reply *http.Response) {
	writeLine(w, reply.Proto, " ", reply.Status)
	writeFields(w, reply.Header)
}
