package forward

import (
	"bufio"
	"net"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
)

// A Plain serves one client's requests that have a whole URL in place of a CONNECT.
type Plain struct {
	client *http1Client
	// transport serves them for as long as they take one route.
	transport *resume.Transport
	last      outcome
}

// NewPlain returns the forwarder of the requests that the caller reads from conn. The caller must call Close or Release.
func (f *Forwarder) NewPlain(conn net.Conn, reader *bufio.Reader) *Plain {
	client := f.newHTTP1Client(conn, reader)
	client.plain = true
	return &Plain{client: client}
}

// AwaitRequest returns when the client has sent more. The caller must not use its reader before that.
func (p *Plain) AwaitRequest() error { return p.client.awaitRequest() }

// Serve forwards req, and reports whether another may follow. If there is an error, the client has been
// sent no reply, and the caller may send its own. Only if the request was never sent is that safe.
func (p *Plain) Serve(req *http.Request, route dial.Route) (more bool, err error) {
	if p.transport == nil || p.transport.Route.Key() != route.Key() {
		p.releaseTransport()
		p.transport = p.client.forwarder.newTransport(route, steer.Offer{})
	}
	p.transport.Route = route
	req.Header.Del("Proxy-Authorization") // It was for this proxy.
	if !p.client.forwarder.config.Transparent || req.Header["Host"] == nil {
		req.Header.Set("Host", req.URL.Host) // RFC 9112, section 3.2.2
	}
	req.Host, req.RequestURI = req.URL.Host, http1.OriginForm(req.URL)

	p.last = p.client.forwardPlain(req, p.transport)
	route.Emit(inspect.Transfer{Time: time.Now(), Target: route.Target, Plain: true, Sent: p.last.sent, Received: p.last.received})
	if p.last.reply == nil {
		return false, p.last.err
	}
	return !p.last.last && p.last.err == nil, nil
}

func (p *Plain) releaseTransport() {
	if p.transport != nil {
		p.transport.Borrower.Close()
	}
}

// Release leaves the connection to the caller.
func (p *Plain) Release() {
	p.releaseTransport()
	p.client.release()
}

// Close closes the connection, with a reset if the last reply was not whole.
func (p *Plain) Close() {
	p.releaseTransport()
	p.client.close(p.last.err)
}
