package forward

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

const (
	// streamLimit is above what origins allow, since gRPC never opens a second connection for more.
	streamLimit = 2000
	// An upload that its origin holds up fills its own window. It takes 128 of those to hold up the others.
	streamWindow     = 128 << 10
	connectionWindow = 128 * streamWindow
	// headLimit is net/http's own, and above that of most origins.
	headLimit = 1 << 20
	// goAwayGrace lets a client that is still shaking hands send its request before a drain turns it away.
	goAwayGrace = 500 * time.Millisecond
)

// An http2Client is a decrypted connection, as net/http's server gets it.
type http2Client struct {
	net.Conn
	client *decrypted
	resets resetWriter
}

type http2ClientKey struct{}

// newHTTP2Server sets no timeouts: how long a connection may idle is the origin's business, and the client's.
func (f *Forwarder) newHTTP2Server() *http.Server {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			req.Context().Value(http2ClientKey{}).(*http2Client).serve(w, req)
		}),
		ErrorLog:                     log.New(io.Discard, "", 0), // Its messages quote URLs and headers.
		DisableGeneralOptionsHandler: true, MaxHeaderBytes: headLimit, Protocols: new(http.Protocols),
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: streamLimit, MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow},
		BaseContext: func(net.Listener) context.Context { return f.config.Tasks.Context() },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, http2ClientKey{}, conn)
		},
	}
	server.Protocols.SetUnencryptedHTTP2(true) // TLS has ended below it.
	return server
}

func (f *Forwarder) serveHTTP2(d *decrypted) {
	f.startOnce.Do(func() {
		f.config.Tasks.Go(func() { _ = f.http2.Serve(f.http2Conn) }) // It ends with Close.
		f.config.Tasks.Go(f.sendClientsAway)
	})
	f.http2Conn.give(&http2Client{Conn: d, client: d})
}

func (f *Forwarder) sendClientsAway() {
	ctx := f.config.Tasks.Context()
	<-f.config.Draining.Done()
	select {
	case <-time.After(goAwayGrace):
		_ = f.http2.Shutdown(ctx) // The proxy counts its clients itself.
	case <-ctx.Done():
	}
}

func (c *http2Client) Write(p []byte) (int, error) { return c.Conn.Write(c.resets.edit(p)) }

func (c *http2Client) Close() error {
	defer c.client.end()
	if c.client.forwarder.config.Tasks.Context().Err() != nil {
		socket.Reset(c.Conn)
		return nil
	}
	return c.Conn.Close()
}

// serve resets the stream unless it has passed a whole reply on.
func (c *http2Client) serve(w http.ResponseWriter, req *http.Request) {
	tasks := c.client.forwarder.config.Tasks
	tasks.Add(1)
	defer tasks.Done()
	err := errPanicked
	func() {
		defer tasks.Recover()
		err = c.forward(w, req)
	}()
	if err != nil {
		c.resets.expect(errors.Is(err, resume.ErrHTTP1Required))
		panic(http.ErrAbortHandler)
	}
}

func (c *http2Client) forward(w http.ResponseWriter, req *http.Request) error {
	req = req.WithContext(req.Context())
	http1.SetTarget(req, req.RequestURI)
	var upload *upload
	if req.ContentLength == 0 {
		req.Body = nil
	} else {
		upload = c.client.forwarder.newUpload(req)
		defer upload.delivered()
	}
	if window := min(req.ContentLength, streamWindow); window > 0 {
		c.client.forwarder.config.Budget.Add(window)
		defer c.client.forwarder.config.Budget.Add(-window)
	}
	c.client.noteRequest(req)
	prepareRequest(req)

	reply, err := c.client.transport.RoundTrip(upstream.Call{Request: req, Sent: upload.delivered, Interim: func(interim *http.Response) error {
		if interim.StatusCode != http.StatusContinue { // net/http sends its own, when the origin's has let the body be read.
			writeHead(w, interim)
			clear(w.Header())
		}
		return nil
	}})
	if err == nil {
		defer reply.Body.Close()
		err = c.writeReply(w, reply)
	}
	c.client.noteOutcome(reply, err)
	if err == nil && !upload.ended() && reply.StatusCode >= http.StatusMultipleChoices && reply.ContentLength != 0 {
		letRefusalArrive(req.Context(), w)
	}
	return err
}

// letRefusalArrive keeps an early reply apart from the reset by which net/http
// then stops the upload. curl 7.88 loses a body that it reads together with that.
func letRefusalArrive(ctx context.Context, w http.ResponseWriter) {
	w.(http.Flusher).Flush()
	select {
	case <-time.After(closePause):
	case <-ctx.Done():
	}
}

func writeHead(w http.ResponseWriter, reply *http.Response) {
	dropHopFields(reply.Header)
	header := w.Header()
	maps.Copy(header, reply.Header)
	delete(header, http1.Layout)
	delete(header, "Transfer-Encoding")
	for _, name := range [...]string{"Date", "Content-Type", "Content-Length"} {
		if _, ok := header[name]; !ok {
			header[name] = nil // Or net/http would invent one.
		}
	}
	if len(reply.Trailer) > 0 {
		header["Trailer"] = slices.Sorted(maps.Keys(reply.Trailer))
	}
	w.WriteHeader(reply.StatusCode)
}

// writeReply leaves the last bytes for the end of the handler, which sends them with the
// end of the stream: gRPC wants a reply that is only trailers in a single frame.
func (c *http2Client) writeReply(w http.ResponseWriter, reply *resume.Reply) error {
	if reply.Raw != nil { // This connection to the origin has fallen back to HTTP/1.
		return resume.ErrNeedsTunnel
	}
	writeHead(w, reply.Response)
	flusher, budget := w.(http.Flusher), c.client.forwarder.config.Budget
	buffer := budget.Borrow(reply.Expected)
	defer budget.Return(buffer)
	for {
		if !reply.AtHand {
			flusher.Flush()
		}
		n, err := reply.Body.Read(buffer)
		if n > 0 {
			if _, err := w.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	for name, values := range reply.Trailer {
		if name != http1.Layout {
			w.Header()[http.TrailerPrefix+name] = values
		}
	}
	return nil
}
