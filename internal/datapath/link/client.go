package link

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
)

// A Client opens tunnels through gateways, over one QUIC connection to each.
type Client struct {
	keys   *Keyring
	lookup func(ctx context.Context, host string) []netip.Addr
	emit   func(inspect.Record)

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	latest map[inspect.Target]*attempt
}

// An attempt is one try to connect to a gateway. Its other fields are set when done is closed.
type attempt struct {
	done    chan struct{}
	session *session
	err     error
}

// NewClient returns a client, which the caller must close. Emit gets the
// gateways' findings, the count of damaged packets, and word of tunnels that were cut.
func NewClient(keys *Keyring, lookup func(ctx context.Context, host string) []netip.Addr, emit func(inspect.Record)) *Client {
	c := &Client{keys: keys, lookup: lookup, emit: emit, latest: map[inspect.Target]*attempt{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// A Destination is what a tunnel is asked for.
type Destination struct {
	inspect.Target
	// Authority is the target as the gateway must get it.
	Authority string
	// Plain asks for a tunnel to the gateway itself, which forwards the plain requests on it.
	Plain bool
	// Probe asks for no findings, since the tunnel is no client's.
	Probe bool
}

// Dial opens a tunnel. Once it has returned, ctx has no hold on that. Its error is a [*parent.Error].
func (c *Client) Dial(ctx context.Context, gateway inspect.Target, to Destination) (net.Conn, error) {
	// A connection may prove stale, as after a restart. Nothing of the client's has been sent on it, so a new one is safe.
	for range 2 {
		s, err := c.sessionFor(ctx, gateway)
		if err != nil {
			return nil, err
		}
		tunnel, err := s.open(ctx, to)
		if !errors.Is(err, errStale) {
			return tunnel, err
		}
		s.retire()
	}
	return nil, &parent.Error{Down: true, Cause: inspect.CauseParentUnreachable, Detail: "it keeps dropping the link"}
}

func (c *Client) sessionFor(ctx context.Context, gateway inspect.Target) (*session, error) {
	c.mu.Lock()
	a := c.latest[gateway]
	if a == nil || a.over() {
		a = &attempt{done: make(chan struct{})}
		c.latest[gateway] = a
		c.running.Go(func() { c.run(a, gateway) })
	}
	c.mu.Unlock()
	select {
	case <-a.done:
		return a.session, a.err
	case <-ctx.Done():
		return nil, &parent.Error{Cause: inspect.CauseLinkSilent}
	}
}

func (a *attempt) over() bool {
	select {
	case <-a.done:
		return a.err != nil || a.session.isRetired()
	default:
		return false
	}
}

// run lasts as long as the connection that it makes.
func (c *Client) run(a *attempt, gateway inspect.Target) {
	a.session, a.err = c.connect(gateway)
	close(a.done)
	if a.err == nil {
		a.session.run(c.ctx)
	}
}

func (c *Client) connect(gateway inspect.Target) (s *session, err error) {
	keys, err := c.keys.current()
	if err != nil {
		return nil, &parent.Error{Cause: inspect.CauseLinkKey, Detail: "the key file: " + err.Error()}
	}
	err = &parent.Error{Down: true, Cause: inspect.CauseParentUnreachable, Detail: "its name has no address"}
	for _, ip := range c.lookup(c.ctx, gateway.Host) {
		s = &session{gateway: gateway, address: netip.AddrPortFrom(ip, uint16(gateway.Port)), emit: c.emit}
		if err = s.connect(c.ctx, keys); err == nil {
			return s, nil
		}
	}
	return nil, err
}

// Close ends every link, and returns when the last records have been emitted.
func (c *Client) Close() {
	c.stop()
	c.running.Wait()
}
