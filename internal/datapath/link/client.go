package link

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

// laneLimit is how many QUIC connections share the tunnels to one gateway. Congestion control
// takes a damaged packet for a lost one, and would slow all the tunnels of its connection.
const laneLimit = 8

// A Client opens tunnels through gateways.
type Client struct {
	keys   *Keyring
	memory *budget.Budget
	lookup func(ctx context.Context, host string) []netip.Addr
	emit   func(inspect.Record)

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// lanes take new tunnels, by gateway. Live holds every connection that has not ended.
	lanes map[inspect.Target][]*lane
	live  map[*connection]struct{}
}

// A lane is one connection to a gateway, from the first try to make it.
type lane struct {
	// opening counts the tunnels that have chosen it, and are not yet open.
	opening atomic.Int64
	// The rest is set when done is closed.
	done       chan struct{}
	connection *connection
	err        error
}

// NewClient returns a client, which the caller must close. Emit gets the
// gateways' findings, the count of damaged packets, and word of tunnels that were cut.
func NewClient(keys *Keyring, memory *budget.Budget, lookup func(ctx context.Context, host string) []netip.Addr, emit func(inspect.Record)) *Client {
	c := &Client{keys: keys, memory: memory, lookup: lookup, emit: emit, lanes: map[inspect.Target][]*lane{}, live: map[*connection]struct{}{}}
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
	for range laneLimit + 1 {
		if tunnel, err := c.chooseLane(gateway).open(ctx, to); !errors.Is(err, errStale) {
			return tunnel, err
		}
	}
	return nil, &parent.Error{Down: true, Cause: inspect.CauseParentUnreachable, Detail: "it keeps dropping the link"}
}

// chooseLane returns the least busy lane, or a new one if all have a tunnel. The caller must call its open.
func (c *Client) chooseLane(gateway inspect.Target) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	lanes := slices.DeleteFunc(c.lanes[gateway], (*lane).over)
	if spare := len(lanes) > 0; len(lanes) < laneLimit && !slices.ContainsFunc(lanes, func(l *lane) bool { return l.load() == 0 }) {
		l := &lane{done: make(chan struct{})}
		lanes = append(lanes, l)
		c.running.Go(func() { c.run(l, gateway, spare) })
	}
	c.lanes[gateway] = lanes
	chosen := slices.MinFunc(lanes, func(a, b *lane) int { return a.load() - b.load() })
	chosen.opening.Add(1)
	return chosen
}

func (l *lane) open(ctx context.Context, to Destination) (net.Conn, error) {
	defer l.opening.Add(-1)
	select {
	case <-l.done:
	case <-ctx.Done():
		return nil, &parent.Error{Cause: inspect.CauseLinkSilent}
	}
	if l.err != nil {
		return nil, l.err
	}
	tunnel, err := l.connection.open(ctx, to)
	if errors.Is(err, errStale) {
		l.connection.retire()
	}
	return tunnel, err
}

func (l *lane) over() bool { return task.Closed(l.done) && (l.err != nil || l.connection.isRetired()) }

func (l *lane) load() int {
	load := int(l.opening.Load())
	if task.Closed(l.done) && l.err == nil {
		load += l.connection.load()
	}
	return load
}

// run lasts as long as the connection that it makes.
func (c *Client) run(l *lane, gateway inspect.Target, spare bool) {
	if l.connection, l.err = c.connect(gateway, spare); l.err != nil {
		close(l.done)
		return
	}
	c.mu.Lock()
	c.live[l.connection] = struct{}{}
	c.mu.Unlock()
	close(l.done)
	l.connection.run(c.ctx)
	c.mu.Lock()
	delete(c.live, l.connection)
	c.mu.Unlock()
}

// Deliver waits until the gateways have all that the tunnels wrote. It returns for how many connections that did not come about.
func (c *Client) Deliver(ctx context.Context) (lost int) {
	c.mu.Lock()
	live := slices.Collect(maps.Keys(c.live))
	c.mu.Unlock()
	for _, each := range live {
		if !each.deliver(ctx) {
			lost++
		}
	}
	return lost
}

func (c *Client) connect(gateway inspect.Target, spare bool) (made *connection, err error) {
	keys, err := c.keys.current()
	if err != nil {
		return nil, &parent.Error{Cause: inspect.CauseLinkKey, Detail: "the key file: " + err.Error()}
	}
	err = &parent.Error{Down: true, Cause: inspect.CauseParentUnreachable, Detail: "its name has no address"}
	for _, ip := range c.lookup(c.ctx, gateway.Host) {
		made = &connection{gateway: gateway, address: netip.AddrPortFrom(ip, uint16(gateway.Port)), memory: c.memory, emit: c.emit, spare: spare}
		if err = made.connect(c.ctx, keys); err == nil {
			return made, nil
		}
	}
	return nil, err
}

// Close ends every link, and returns when the last records have been emitted.
func (c *Client) Close() {
	c.stop()
	c.running.Wait()
}
