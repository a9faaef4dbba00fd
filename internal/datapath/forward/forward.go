// Package forward serves a client's HTTP requests, plain or decrypted, from their origins.
// Whatever goes wrong, the client gets a broken connection or stream: a clean close
// could pass for the end of a body, and a 502 invites a second POST.
package forward

import (
	"context"
	"net/http"
	"sync"

	"github.com/elazarl/goproxy"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// Config is what a [Forwarder] needs.
type Config struct {
	Healer    *resume.Healer
	Pool      *upstream.Pool
	Diagnoser *probe.Diagnoser
	Budget    *budget.Budget
	// Transparent keeps the Host field of a plain request.
	Transparent bool
	Open        upstream.Opener
	Tasks       *task.Group
	// Draining ends when idle connections are to be closed.
	Draining context.Context
	// FingerprintKey keys the fingerprints of credentials. Nil means that none are recorded.
	FingerprintKey []byte
}

// A Forwarder is safe for concurrent use.
type Forwarder struct {
	config Config
	// uploads counts the requests whose bodies are on their way to an origin.
	uploads task.Counter
	// halfClosed holds each *http1Client that has shut its sending side during a request.
	halfClosed sync.Map

	plain     *goproxy.ProxyHttpServer
	http2     *http.Server
	http2Conn *accepted
	startOnce sync.Once
}

// New returns a forwarder, which the caller must close.
func New(config Config) *Forwarder {
	f := &Forwarder{config: config, plain: newPlainProxy(), http2Conn: newAccepted()}
	f.http2 = f.newHTTP2Server()
	return f
}

func (f *Forwarder) newTransport(route dial.Route, offer steer.Offer) *resume.Transport {
	return &resume.Transport{Healer: f.config.Healer, Route: route, Borrower: f.config.Pool.Borrower(route, offer)}
}

// Undelivered counts the requests whose bodies have yet to reach their origins.
func (f *Forwarder) Undelivered() int { return f.uploads.Count() }

// GiveUp ends the requests of clients that have shut their sending side, and waits until that is recorded.
// From here such a client looks the same as one that has left, so this is for a caller who knows that they have.
func (f *Forwarder) GiveUp() {
	for client := range f.halfClosed.Range {
		c := client.(*http1Client)
		c.left()
		<-c.released.Done()
	}
}

// Close ends the HTTP/2 clients that are left.
func (f *Forwarder) Close() {
	f.http2Conn.Close()
	f.http2.Close()
}
