package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
)

// This file is the fast path for an HTTP/1.1 request with no body: write it,
// then read the reply, on the caller's goroutine. http.ClientConn, its twin for
// every other request, passes each through two more.

// headLimit matches http.Transport's cap on the heads of one reply.
const headLimit = 10 << 20

type inline struct {
	link   *Link
	head   io.LimitedReader
	reader *bufio.Reader
	writer *bufio.Writer
	// busy lasts from the reservation to the end of a reply that leaves the connection fit for another.
	busy bool
}

func newInline(link *Link) *inline {
	c := &inline{link: link, head: io.LimitedReader{R: link.conn}, writer: bufio.NewWriter(link.conn)}
	c.reader = bufio.NewReader(&c.head)
	return c
}

func fitsInline(req *http.Request) bool {
	return req.Body == nil && (req.Method == http.MethodGet || req.Method == http.MethodHead) && req.Header["Upgrade"] == nil
}

func (c *inline) roundTrip(req *http.Request) (*http.Response, error) {
	stop := context.AfterFunc(req.Context(), c.link.Close)
	err := req.Write(c.writer)
	if err == nil {
		err = c.writer.Flush()
	}
	var reply *http.Response
	if err == nil {
		reply, err = c.readHead(req)
	}
	if err != nil {
		stop()
		return nil, err
	}
	body := &inlineBody{inline: c, source: reply.Body, stop: stop, last: reply.Close || reply.StatusCode == http.StatusSwitchingProtocols}
	if reply.Body == http.NoBody {
		body.end()
	}
	reply.Body = body
	return reply, nil
}

// readHead returns the final reply, and passes interim ones to the request's trace.
func (c *inline) readHead(req *http.Request) (*http.Response, error) {
	c.head.N = headLimit
	defer func() { c.head.N = math.MaxInt64 }()
	for {
		reply, err := http.ReadResponse(c.reader, req)
		if err != nil || reply.StatusCode >= http.StatusOK || reply.StatusCode == http.StatusSwitchingProtocols {
			return reply, err
		}
		if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(reply.StatusCode, textproto.MIMEHeader(reply.Header)); err != nil {
				return nil, err
			}
		}
	}
}

type inlineBody struct {
	*inline
	source io.Reader
	stop   func() bool
	last   bool // the connection ends with this reply
	ended  bool
}

func (b *inlineBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	n, err := b.source.Read(p)
	if errors.Is(err, io.EOF) {
		b.end()
	}
	return n, err
}

func (b *inlineBody) end() {
	b.ended = true
	b.busy = !b.stop() || b.last || b.reader.Buffered() > 0
}

// Close does not read the rest, as the source's own would. The link then stays busy, and is closed on release.
func (b *inlineBody) Close() error {
	b.stop()
	return nil
}
