// Package resume sends a request to its origin and heals what is safe to heal.
// The client gets the exact body of one version, or a prefix of it and an error.
// docs/healing.md has the rules, and rule.go the one function that applies them.
package resume

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/diagnose"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// Config is what all of a proxy's transports share.
type Config struct {
	Diagnoser *diagnose.Diagnoser
	Budget    *budget.Budget
	// StallTimeout is how long a reply that can be fetched again may be silent before that is tried.
	StallTimeout time.Duration
	// RetryTime is how long to keep trying for one clean pass.
	RetryTime time.Duration
	// ObserveOnly reports faults and heals none.
	ObserveOnly bool
	// Transparent is as in the proxy's Config.
	Transparent bool
}

// A Transport sends the requests of one client connection.
type Transport struct {
	*Config
	Route dial.Route
	Lease *upstream.Lease
}

// The errors of a transfer say little, because a finding has said the rest.
var (
	errGaveUp = errors.New("the transfer failed and could not be healed")
	// ErrUnreachable says that a request was sent, and then no new connection could be made and verified.
	ErrUnreachable = errors.New("the origin can no longer be reached")
	// ErrNeedsTunnel says that the client may get on with this origin, and the proxy cannot.
	ErrNeedsTunnel = errors.New("the origin cannot be served in the client's place")
	// ErrHTTP1Required goes with ErrNeedsTunnel when the origin has refused HTTP/2 for a request, unseen.
	ErrHTTP1Required = errors.New("the origin requires HTTP/1.1")
	// ErrUnterminated ends a body that only the end of its connection delimits, if that came with no close_notify.
	ErrUnterminated = errors.New("the body may not be whole")
)

// A Reply is the origin's answer. Its body carries on over a new connection when its own breaks. The caller may edit its header.
type Reply struct {
	*http.Response
	// Path and Address say who answered.
	Path    dial.Path
	Address netip.Addr
	// Expected is about how long the body is, or -1 if nothing tells.
	Expected int64
	// AtHand says that all of the body can be read without waiting.
	AtHand bool
	// Raw is set in place of a header if the connection has left HTTP. Body still has to be closed.
	Raw *upstream.Raw
}

// RoundTrip sends a request. If that was never sent, or only to a parent that refused
// it, the error is a [*diagnose.Failure], or another of the lease's.
func (t *Transport) RoundTrip(call upstream.Call) (*Reply, error) {
	x := newExchange(t, call)
	need := upstream.Own
	if logsInConnection(call.Request) {
		t.Lease.KeepPrivate()
	} else if x.repeatable() {
		need = upstream.Any
	}
	for ; ; need = upstream.New {
		reply, err := x.try(need)
		if err == nil {
			return reply, nil
		}
		if err = x.recover(err, 0, 0); err != nil {
			x.close()
			return nil, err
		}
	}
}

// try sends the request, and reads as much of the reply as is held back from the client.
func (x *exchange) try(need upstream.Need) (*Reply, error) {
	remedy, err := x.sendRequest(need)
	if err != nil {
		return nil, err
	}
	first := x.attempt.reply
	reply := &Reply{Response: new(*first), Expected: first.ContentLength, Path: x.pathOf(x.attempt.slot.Conn), Address: x.attempt.slot.Address}
	reply.Header = first.Header.Clone()
	if streams(first.Header) {
		x.effect = effectStream
	} else if x.effect == effectLayer {
		x.effect = effectUnknown // The registry has answered it.
	}
	if !x.repeatable() {
		x.upload.keepNoMore()
	}

	reply.Raw, _ = first.Body.(*upstream.Raw)
	switch ordinary := !x.repeatable() || first.StatusCode != http.StatusOK; {
	case reply.Raw != nil:
		reply.Body = closer{x}
	case x.effect == effectFetch && !ordinary:
		err = x.holdPack(reply)
	case x.effect == effectQuery && !ordinary:
		err = x.holdWhole(reply, nil)
	default:
		err = x.stream(reply)
	}
	if err != nil {
		return nil, err
	}
	x.call.Interim = nil // The client is about to have its final reply.
	x.answered(remedy, first.StatusCode)
	return reply, nil
}

// sendRequest starts an attempt that stands for the client's request, and returns how it would heal a fault before it.
func (x *exchange) sendRequest(need upstream.Need) (inspect.Remedy, error) {
	if x.effect == effectLayer && x.reached != reachedNothing {
		return x.resumeLayer()
	}
	return inspect.RemedyResend, x.send(x.call.Request, 0, need)
}

// A closer is the body of a reply that has none to read.
type closer struct{ exchange *exchange }

func (closer) Read([]byte) (int, error) { return 0, io.EOF }

func (c closer) Close() error {
	c.exchange.settle("", "")
	c.exchange.close()
	return nil
}
