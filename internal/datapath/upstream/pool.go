package upstream

import (
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// idleLife is far below the four minutes after which Azure's NAT silently forgets a flow.
	idleLife = 30 * time.Second
	// idlePerKey covers the parallelism of Terraform and the storage SDKs, and idleLimit bounds the pool.
	idlePerKey = 32
	idleLimit  = 256
)

// A Key says which links can stand in for each other.
type Key struct {
	inspect.Target
	Plain, HTTP2, PostQuantum bool
}

// A Pool keeps idle links. The zero value is ready to use.
type Pool struct {
	mu      sync.Mutex
	idle    map[Key][]*Link // oldest first
	count   int
	sweeper *time.Timer // nil while the pool is empty
	closed  bool
}

// Put takes a link that carries no request, and closes it if its key has enough.
// A full pool gives up its oldest link, so that hosts no longer in use cannot keep others out.
func (p *Pool) Put(key Key, link *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle[key]) == idlePerKey {
		link.Close()
		return
	}
	if p.count == idleLimit {
		oldest := p.oldest()
		p.drop(func(_ Key, link *Link) bool { return link == oldest })
	}
	if p.idle == nil {
		p.idle = map[Key][]*Link{}
	}
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleLife/2, p.sweep)
	}
	link.idleSince = time.Now()
	p.idle[key] = append(p.idle[key], link)
	p.count++
}

// take removes the newest link that fits, or returns nil.
func (p *Pool) take(key Key, fits func(*Link) bool) *Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, link := range slices.Backward(p.idle[key]) {
		if fits(link) {
			p.idle[key] = slices.Delete(p.idle[key], i, i+1)
			p.count--
			return link
		}
	}
	return nil
}

func (p *Pool) oldest() (oldest *Link) {
	for _, links := range p.idle {
		if len(links) > 0 && (oldest == nil || links[0].idleSince.Before(oldest.idleSince)) {
			oldest = links[0]
		}
	}
	return oldest
}

func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(func(_ Key, link *Link) bool { return time.Since(link.idleSince) > idleLife || !link.hasRoom() })
	if p.sweeper = nil; p.count > 0 {
		p.sweeper = time.AfterFunc(idleLife/2, p.sweep)
	}
}

// Vacate closes the idle links to target.
func (p *Pool) Vacate(target inspect.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(func(key Key, _ *Link) bool { return key.Target == target })
}

// Close closes the idle links, and from now on each that is put back.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.drop(func(Key, *Link) bool { return true })
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
}

func (p *Pool) drop(unwanted func(Key, *Link) bool) {
	for key, links := range p.idle {
		p.idle[key] = slices.DeleteFunc(links, func(link *Link) bool {
			if !unwanted(key, link) {
				return false
			}
			link.Close()
			p.count--
			return true
		})
		if len(p.idle[key]) == 0 {
			delete(p.idle, key)
		}
	}
}
