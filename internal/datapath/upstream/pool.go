package upstream

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
)

const (
	// idleLife is far below the four minutes after which Azure's NAT silently forgets a flow.
	idleLife = 30 * time.Second
	// orphanLife is for a connection whose client has gone. With no proxy it would be
	// closed by now, and a server that limits connections for each address would have room.
	orphanLife = time.Second
	// idlePerTarget covers the parallelism of Terraform and the storage SDKs, and idleLimit bounds the pool.
	idlePerTarget = 32
	idleLimit     = 256
)

// A key says which connections can stand in for each other.
type key struct {
	route dial.Key
	offer steer.Offer
}

// An Opener makes a new connection, as [steer.Steerer.Open] does.
type Opener func(context.Context, dial.Route, steer.Offer) (steer.Origin, error)

// A Pool keeps idle connections.
type Pool struct {
	open   Opener
	budget *budget.Budget

	mu      sync.Mutex
	idle    map[inspect.Target][]*Conn // oldest first
	count   int
	sweeper *time.Timer // nil while the pool is empty
	closed  bool
}

// NewPool returns an empty pool, which the caller must close.
func NewPool(open Opener, b *budget.Budget) *Pool {
	return &Pool{open: open, budget: b, idle: map[inspect.Target][]*Conn{}}
}

// put takes a connection that carries no request, and closes it if its target has enough.
// A full pool gives up its oldest, so that hosts no longer in use cannot keep others out.
func (p *Pool) put(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	target := c.key.route.Target
	if p.closed || len(p.idle[target]) == idlePerTarget {
		c.Close()
		return
	}
	if p.count == idleLimit {
		oldest := p.oldest()
		p.drop(oldest.key.route.Target, func(c *Conn) bool { return c == oldest })
	}
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(orphanLife/2, p.sweep)
	}
	c.idleSince = time.Now()
	p.idle[target] = append(p.idle[target], c)
	p.count++
}

// take removes the newest connection that fits, or returns nil.
func (p *Pool) take(key key, fits func(*Conn) bool) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	target := key.route.Target
	for i, c := range slices.Backward(p.idle[target]) {
		if c.key == key && fits(c) {
			p.idle[target] = slices.Delete(p.idle[target], i, i+1)
			p.count--
			return c
		}
	}
	return nil
}

func (p *Pool) oldest() (oldest *Conn) {
	for _, conns := range p.idle {
		if len(conns) > 0 && (oldest == nil || conns[0].idleSince.Before(oldest.idleSince)) {
			oldest = conns[0]
		}
	}
	return oldest
}

func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for target := range p.idle {
		p.drop(target, func(c *Conn) bool {
			idle := time.Since(c.idleSince)
			return idle > idleLife || idle > orphanLife && c.orphaned() || !c.hasRoom()
		})
	}
	p.sweeper = nil
	if p.count > 0 {
		p.sweeper = time.AfterFunc(orphanLife/2, p.sweep)
	}
}

func (c *Conn) orphaned() bool { return c.borrower.closed.Load() }

// Vacate closes the idle connections to target whose clients have gone. It comes before each new
// connection, so that the proxy holds no more of them than its clients would.
func (p *Pool) Vacate(target inspect.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(target, (*Conn).orphaned)
}

// Close closes the idle connections, and from now on each that is put back.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for target := range p.idle {
		p.drop(target, func(*Conn) bool { return true })
	}
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
}

func (p *Pool) drop(target inspect.Target, unwanted func(*Conn) bool) {
	kept := slices.DeleteFunc(p.idle[target], func(c *Conn) bool {
		if !unwanted(c) {
			return false
		}
		c.Close()
		p.count--
		return true
	})
	if len(kept) == 0 {
		delete(p.idle, target)
	} else {
		p.idle[target] = kept
	}
}
