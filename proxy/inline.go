package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
)

// This file is the fast path of a decrypted HTTP/1.1 connection. It serves GET
// and HEAD in a plain loop, and at the first other request hands the connection
// for good to its twin: net/http's server and ReverseProxy, in session.go.

// watchAfter is how long a request may take before someone listens for its client leaving.
const watchAfter = 50 * time.Millisecond

var headWriters = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

type inlineSession struct {
	*session
	ctx    context.Context
	reader *bufio.Reader
	// watcher waits for the client's next bytes during a slow request, and sends the outcome to watched.
	watcher *time.Timer
	watched chan error
}

// serveInline owns s, and closes it or hands it over.
func (s *session) serveInline() {
	r := s.route
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	c := &inlineSession{session: s, reader: bufio.NewReader(s), watched: make(chan error, 1)}
	c.ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: c.writeInterim})
	c.watcher = time.AfterFunc(time.Hour, func() { c.watch(cancel) })
	c.watcher.Stop()
	defer context.AfterFunc(r.ctx, func() { s.Close() })()
	stopDrain := context.AfterFunc(r.door.draining, func() { _ = s.SetReadDeadline(time.Now().Add(firstRequestGrace / 2)) })

	broken := true // as it is after a panic
	defer func() {
		if stopDrain(); broken {
			relay.Reset(s.Conn)
		}
		if s.unread == nil {
			s.Close()
		} else {
			r.decrypter.serve(s)
		}
	}()
	broken = c.loop() != nil
}

// loop returns an error if a reply could not be passed on whole.
func (c *inlineSession) loop() error {
	for _, err := c.reader.Peek(1); err == nil; {
		req := c.readRequest()
		if req == nil {
			return nil
		}
		c.watcher.Reset(watchAfter)
		last, failure := c.forward(req)
		watching := !c.watcher.Stop()
		switch {
		case failure != nil || last:
			return failure
		case watching:
			err = <-c.watched
		default:
			_, err = c.reader.Peek(1)
		}
	}
	return nil
}

// watch waits for the client's next bytes, and calls left if it goes. One that
// only sent close_notify still waits for its reply.
func (c *inlineSession) watch(left func()) {
	_, err := c.reader.Peek(1)
	c.watched <- err
	if errors.Is(err, io.EOF) {
		_, err = c.NetConn().Read(make([]byte, 1))
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		left()
	}
}

// readRequest returns a request that fits the fast path. It leaves any other in unread.
func (c *inlineSession) readRequest() *http.Request {
	first, _ := c.reader.Peek(c.reader.Buffered())
	if (bytes.HasPrefix(first, []byte("GET /")) || bytes.HasPrefix(first, []byte("HEAD /"))) && bytes.Contains(first, []byte("\r\n\r\n")) {
		if req, err := http.ReadRequest(c.reader); err == nil && ordinary(req) {
			return req
		}
	}
	c.unread = slices.Clone(first) // The head was all there, so the reader has not overwritten it.
	return nil
}

func ordinary(req *http.Request) bool {
	for name := range req.Header {
		if name == "Upgrade" || name == "Expect" || name == "Te" || strings.Contains(name, " ") {
			return false
		}
	}
	return req.Body == http.NoBody && req.ProtoMajor == 1 && req.ProtoMinor == 1 && req.Host != "" && httpguts.ValidHostHeader(req.Host)
}

// forward reports whether the connection ends with this reply.
func (c *inlineSession) forward(req *http.Request) (last bool, err error) {
	c.noteRequest(req)
	out := req.WithContext(c.ctx)
	out.Body, out.Close, out.RequestURI = nil, false, ""
	out.URL.Scheme, out.URL.Host = "https", anyOrigin
	dropHopHeaders(out.Header)
	keepRequest(out, rawPath(req), false)

	origin, err := c.transport.RoundTrip(out)
	if err != nil {
		return true, err
	}
	defer origin.Body.Close()
	body, ok := origin.Body.(*resume.Body)
	if !ok {
		return true, http.ErrNotSupported // The origin switched protocols unasked.
	}
	last = req.Close || body.CloseDelimited() || c.route.door.draining.Err() != nil
	if err = c.writeReply(origin, body, last); err == nil {
		c.noteReply(origin.StatusCode, body)
	}
	return last, err
}

func (c *inlineSession) writeReply(origin *http.Response, body *resume.Body, last bool) error {
	w := headWriters.Get().(*bufio.Writer)
	defer headWriters.Put(w)
	defer w.Reset(nil)
	w.Reset(c.session)

	chunked := len(origin.TransferEncoding) > 0 && !body.Whole()
	dropHopHeaders(origin.Header)
	if chunked {
		origin.Header.Set("Transfer-Encoding", "chunked")
		origin.Header["Trailer"] = slices.Sorted(maps.Keys(origin.Trailer))
	}
	if last {
		origin.Header.Set("Connection", "close")
	}
	writeHead(w, statusText(origin), origin.Header)

	// Errors stay with w until it is flushed.
	var to io.Writer = w
	if chunked {
		to = httputil.NewChunkedWriter(w)
	}
	buffer := borrowBuffer(origin.ContentLength)
	defer returnBuffer(buffer)
	for wait := !body.Whole(); ; {
		if wait {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		n, err := body.Read(buffer)
		_, _ = to.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if chunked {
		_, _ = w.WriteString("0\r\n")
		_ = origin.Trailer.Write(w)
		_, _ = w.WriteString("\r\n")
	}
	return w.Flush()
}

// statusText keeps the origin's reason phrase, where Azure puts its errors. The space before it is not optional.
func statusText(origin *http.Response) string {
	if !strings.Contains(origin.Status, " ") {
		return origin.Status + " "
	}
	return strings.ReplaceAll(origin.Status, "\r", " ")
}

func (c *inlineSession) writeInterim(status int, header textproto.MIMEHeader) error {
	var head bytes.Buffer
	writeHead(&head, fmt.Sprintf("%d %s", status, http.StatusText(status)), http.Header(header))
	_, err := c.Write(head.Bytes())
	return err
}

// writeHead is for a buffer, which either takes everything or keeps its error until it is flushed.
func writeHead(buffer io.Writer, status string, header http.Header) {
	_, _ = io.WriteString(buffer, "HTTP/1.1 "+status+"\r\n")
	_ = header.Write(buffer)
	_, _ = io.WriteString(buffer, "\r\n")
}

// dropHopHeaders removes what concerns one connection only (RFC 9110, section 7.6.1).
func dropHopHeaders(header http.Header) {
	for _, list := range header["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	delete(header, "Connection")
	delete(header, "Keep-Alive")
	delete(header, "Proxy-Connection")
}
