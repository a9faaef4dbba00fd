package proxy

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

const (
	// streamLimit is above what origins allow, since gRPC never opens a second connection for more.
	streamLimit = 2000
	// An upload that its origin holds up fills its own window. It takes 64 of those to hold up the others.
	streamWindow     = 256 << 10
	connectionWindow = 64 * streamWindow
)

// A decrypter serves HTTP on the connections of intercepted hosts.
type decrypter struct {
	server   *Server
	http     *http.Server
	sessions *handoff
	start    sync.Once
	leaves   *ca.Leaves
	expired  sync.Once

	fronts     *table[inspect.Target, front]
	bypassed   *table[inspect.Target, struct{}]
	attendance *table[inspect.Target, attendance]
}

func newDecrypter(s *Server) *decrypter {
	d := &decrypter{
		server: s, sessions: newHandoff(),
		fronts: newTable[inspect.Target, front](), bypassed: newTable[inspect.Target, struct{}](), attendance: newTable[inspect.Target, attendance](),
	}
	if s.config.Signer != nil {
		d.leaves = ca.NewLeaves(s.config.Signer)
	}
	// There are no timeouts: how long a connection may idle is the origin's business, and the client's.
	d.http = &http.Server{
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { sessionOf(req).serve(w, req) }),
		ErrorLog: discardLog(), DisableGeneralOptionsHandler: true, MaxHeaderBytes: headerLimit - headerSlack,
		Protocols:   new(http.Protocols),
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: streamLimit, MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow},
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, sessionKey{}, conn)
		},
	}
	d.http.Protocols.SetHTTP1(true)
	d.http.Protocols.SetUnencryptedHTTP2(true) // TLS has ended below it.
	return d
}

// wants reports whether target is to be decrypted if it can be.
func (d *decrypter) wants(target inspect.Target) bool {
	config := &d.server.config
	if config.Signer == nil || !picks(config.Intercept, target) || picks(config.NoProbe, target) {
		return false
	}
	if expiry := config.Signer.Leaf.NotAfter; time.Now().After(expiry) {
		d.expired.Do(func() {
			d.server.emit(inspect.Notice{Reason: "ca_expired", Detail: "the CA expired on " + expiry.UTC().Format(time.DateOnly) + ", so every host is tunnelled; restart to make a new one"})
		})
		return false
	}
	_, bypassed := d.bypassed.get(target)
	return !bypassed
}

// frontOf returns how target was verified lately, if it is to be decrypted.
func (d *decrypter) frontOf(target inspect.Target) (front, bool) {
	if !d.wants(target) {
		return front{}, false
	}
	return d.fronts.get(target)
}

func (d *decrypter) bypass(target inspect.Target) { d.bypassed.put(target, struct{}{}, bypassLife) }

// serve hands a session to net/http, which closes it.
func (d *decrypter) serve(s *session) {
	d.start.Do(func() { d.server.spawn(func() { _ = d.http.Serve(d.sessions) }) }) // It ends with close.
	d.sessions.give(s)
}

func (d *decrypter) close() {
	d.sessions.Close()
	d.http.Close()
}
