package forward

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/intercept"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// otherProtocolAfter is how long a client that has not named its protocol may take over its first
// request. After that it may be speaking another, or waiting for its server to speak first.
const otherProtocolAfter = 2 * time.Second

// A decrypted is an intercepted client's connection, above TLS.
type decrypted struct {
	net.Conn
	forwarder *Forwarder
	client    *intercept.Client
	transport *resume.Transport
	// end records the connection, once it is closed.
	end func()

	sent, received atomic.Int64
	asked          atomic.Bool // the client has sent a request
	forbidden      atomic.Bool // a 403 has been looked into
}

// ServeDecrypted takes an intercepted connection over, and calls done once it has closed it.
func (f *Forwarder) ServeDecrypted(client *intercept.Client, done func()) {
	d := &decrypted{Conn: client.Conn, forwarder: f, client: client, transport: f.newTransport(client.Path.Route, client.Offer)}
	release := client.Conn.Batch(f.config.Budget)
	d.end = sync.OnceFunc(func() {
		defer done()
		release()
		d.transport.Borrower.Close()
		client.Ended(d.sent.Load() == 0 && f.config.Draining.Err() == nil)
		client.Path.Emit(inspect.Transfer{
			Time: time.Now(), Target: client.Path.Target, Address: probe.AddressText(client.Address),
			Intercepted: true, Sent: d.sent.Load(), Received: d.received.Load(),
		})
	})
	if client.Offer.HTTP2 {
		f.serveHTTP2(d)
	} else {
		f.config.Tasks.Go(d.serveHTTP1) // A new goroutine lets go of the stack that the handshake grew.
	}
}

func (d *decrypted) Read(p []byte) (int, error) {
	n, err := d.Conn.Read(p)
	d.sent.Add(int64(n))
	return n, err
}

func (d *decrypted) Write(p []byte) (int, error) {
	n, err := d.Conn.Write(p)
	d.received.Add(int64(n))
	return n, err
}

func (d *decrypted) NetConn() net.Conn { return d.Conn }

func (d *decrypted) CloseWrite() error { return socket.CloseWrite(d.Conn) }

var errPanicked = errors.New("the request ended in a panic")

func (d *decrypted) serveHTTP1() {
	defer d.end()
	c := d.forwarder.newHTTP1Client(d, bufio.NewReader(d))
	err := errPanicked
	defer func() { c.close(err) }()
	err = d.serveRequests(c)
}

// serveRequests returns an error if a reply could not be passed on whole.
func (d *decrypted) serveRequests(c *http1Client) error {
	if d.client.ALPN == "" {
		d.SetReadDeadline(time.Now().Add(otherProtocolAfter))
	}
	for {
		req, unparsed, err := d.readRequest(c)
		if err != nil {
			return nil //nolint:nilerr // The client has left between requests.
		}
		if req == nil {
			return d.passRaw(c, unparsed)
		}
		if req.Host == "" && req.Header["Host"] == nil { // HTTP/1.0 may name none.
			req.Host = strings.TrimSuffix(d.client.Path.Target.HostPort(), ":443")
			req.Header.Set("Host", req.Host)
		}
		d.noteRequest(req)
		o := c.serve(req, d.transport)
		d.noteOutcome(o.reply, o.err)
		if o.last || o.err != nil {
			return o.err
		}
	}
}

// readRequest returns the client's next request or, if it sends none, the bytes that it has sent in its place.
func (d *decrypted) readRequest(c *http1Client) (req *http.Request, unparsed string, err error) {
	first := !d.asked.Load()
	err = c.awaitRequest()
	if err == nil {
		req, err = http1.ReadRequest(c.reader)
	}
	if first || d.forwarder.config.Draining.Err() != nil {
		d.SetReadDeadline(time.Time{})
	}
	if other, ok := errors.AsType[*http1.UnparsedError](err); ok {
		return nil, other.Bytes, nil
	}
	switch {
	case first && errors.Is(err, os.ErrDeadlineExceeded) && d.forwarder.config.Draining.Err() == nil:
		return nil, "", nil
	case err == nil && req.Method == http.MethodConnect: // The server is itself a proxy.
		var head strings.Builder
		w := bufio.NewWriter(&head)
		http1.WriteRequestHead(w, req.Method, req.RequestURI, req.Proto, req.Header)
		err = w.Flush()
		return nil, head.String(), err
	}
	return req, "", err
}

// passRaw joins the client to a connection of its own, which gets what it has sent so far.
func (d *decrypted) passRaw(c *http1Client, sent string) error {
	f, route := d.forwarder, d.transport.Route
	origin, err := f.config.Open(c.ctx, route, d.client.Offer)
	if failed, ok := errors.AsType[*probe.Failure](err); ok && c.ctx.Err() == nil {
		d.client.Unreachable()
		f.config.Diagnoser.Report(failed.Path, failed.Fault)
	}
	if err != nil {
		return err
	}
	defer origin.Conn.Close()
	c.upload = nil
	_, err = c.splice(origin.Conn, origin.Conn, io.MultiReader(strings.NewReader(sent), c.reader), func(err error) {
		c.reportDamage(origin.Path, probe.AddressText(origin.Address), err)
	})
	return err
}

// noteRequest records the request's credentials.
func (d *decrypted) noteRequest(req *http.Request) {
	if !d.asked.Swap(true) {
		d.client.Asked()
	}
	key, path := d.forwarder.config.FingerprintKey, d.client.Path
	if key == nil {
		return
	}
	credentials := credential.Presented(key, req)
	if minted := credential.Minting(path.Target.Host, req); minted != "" {
		credentials = append(credentials, inspect.Credential{Minted: minted})
	}
	for _, c := range credentials {
		c.Time, c.Target = time.Now(), path.Target
		path.Emit(c)
	}
}

// noteOutcome must come before the client learns of a failure, so that its next connection fares better.
func (d *decrypted) noteOutcome(reply *resume.Reply, err error) {
	_, unsent := errors.AsType[*probe.Failure](err)
	switch {
	case errors.Is(err, resume.ErrNeedsTunnel):
		d.client.NeedsTunnel()
	case unsent || errors.Is(err, resume.ErrUnreachable):
		d.client.Unreachable()
	}
	if reply != nil && reply.StatusCode == http.StatusForbidden && reply.Address.IsValid() && !d.forbidden.Swap(true) {
		d.forwarder.config.Diagnoser.Forbidden(reply.Path, reply.Address)
	}
}
