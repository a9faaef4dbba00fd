// Package resume sends a request to its origin and heals what is safe to heal.
// The client gets the exact body of one version, or a prefix of it and an error.
// docs/healing.md has the rules, policy.go applies them, and loop.go is the one retry loop.
package resume

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// Config is what a [Healer] needs.
type Config struct {
	Diagnoser *probe.Diagnoser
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

// A Healer holds what all of a proxy's transfers share.
type Healer struct {
	config  Config
	budgets *ttl.Map[inspect.Target, *hostBudget]
	uploads *ttl.Map[uploadKey, openUpload]
	leases  *ttl.Map[blobLease, struct{}]
}

// NewHealer returns one that knows no host yet.
func NewHealer(config Config) *Healer {
	return &Healer{config, ttl.New[inspect.Target, *hostBudget](), ttl.New[uploadKey, openUpload](), ttl.New[blobLease, struct{}]()}
}

// A Transport sends the requests of one client connection.
type Transport struct {
	Healer   *Healer
	Route    dial.Route
	Borrower *upstream.Borrower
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
// it, the error is a [*probe.Failure], or another of the borrower's.
func (t *Transport) RoundTrip(call upstream.Call) (*Reply, error) {
	x := newExchange(t, call)
	need := upstream.Own
	if logsInConnection(call.Request) {
		t.Borrower.KeepPrivate()
	} else if x.repeatable() {
		need = upstream.Any
	}
	var reply *Reply
	err := x.fail(x.persist(nil, func() (err error) {
		reply, err = x.try(need)
		need = upstream.New
		return err
	}))
	if err != nil {
		x.close()
		return nil, err
	}
	return reply, nil
}

// try sends the request, and reads as much of the reply as is held back from the client.
func (x *exchange) try(need upstream.Need) (*Reply, error) {
	remedy, err := x.sendRequest(need)
	if err != nil {
		return nil, err
	}
	first := x.attempt.reply
	if err := x.review(first); err != nil {
		return nil, err
	}
	reply := &Reply{Response: new(*first), Expected: first.ContentLength, Path: x.pathOf(x.attempt.slot.Conn), Address: x.attempt.slot.Conn.Address}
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
	switch {
	case reply.Raw != nil:
		reply.Body = closer{x}
	case x.protocol.hold != nil && x.repeatable() && first.StatusCode == http.StatusOK:
		err = x.protocol.hold(x, reply)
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
	if x.protocol.again != nil && x.reached != reachedNothing {
		return x.protocol.again(x)
	}
	return inspect.RemedyResend, x.send(x.call.Request, 0, need)
}

// review refuses the head of a reply that another try should better.
func (x *exchange) review(reply *http.Response) error {
	if x.protocol.review != nil {
		return x.protocol.review(x, reply)
	}
	notNow := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	if x.route.Plain || !x.repeatable() || !slices.Contains(notNow, reply.StatusCode) {
		return nil
	}
	now, refusal := time.Now(), wrongStatus(reply)
	if x.busyWaits == 0 {
		x.addBusyFault(now, reply.StatusCode)
	}
	pause, ok := whileBusy(x.busyWaits, now.Sub(x.busySince), refusal.retryAfter)
	if !ok || x.retries.alike >= retryLimit || now.Sub(cmp.Or(x.retries.since, now))+pause > x.retries.limit || x.busyWaits > 0 && !x.payForRetry(now) {
		return nil
	}
	x.busyWaits, refusal.retryAfter = x.busyWaits+1, pause
	return refusal
}

// A closer is the body of a reply that has none to read.
type closer struct{ exchange *exchange }

func (closer) Read([]byte) (int, error) { return 0, io.EOF }

func (c closer) Close() error {
	c.exchange.settle("", 0)
	c.exchange.close()
	return nil
}
