package dnscheck

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

const (
	// neighbourLife spans a deployment. Clouds reassign addresses, so an older sighting would mislead.
	neighbourLife = 30 * time.Minute
	// neighbourAddresses and sightingLimit, which is per address, bound the table.
	neighbourAddresses = 4096
	sightingLimit      = 4
)

// Neighbour returns another host that recently resolved to addr, or "". It
// prefers one of another cloud service than host's, and then the latest.
func (r *Resolver) Neighbour(addr netip.Addr, host string) string {
	own, fallback := cloud.OfHost(host), ""
	for _, s := range r.neighbours.of(addr.Unmap()) {
		switch {
		case s.host == host || r.now().Sub(s.at) > neighbourLife:
		case s.service != "" && s.service != own:
			return s.host
		case fallback == "":
			fallback = s.host
		}
	}
	return fallback
}

// neighbours remembers which hosts resolved to each address, the latest first.
type neighbours struct {
	mu   sync.Mutex
	seen *simplelru.LRU[netip.Addr, []sighting]
}

type sighting struct {
	host    string
	service cloud.Service
	at      time.Time
}

func newNeighbours() *neighbours {
	seen, _ := simplelru.NewLRU[netip.Addr, []sighting](neighbourAddresses, nil) // fails only for a size below 1
	return &neighbours{seen: seen}
}

func (n *neighbours) of(addr netip.Addr) []sighting {
	n.mu.Lock()
	defer n.mu.Unlock()
	sightings, _ := n.seen.Peek(addr)
	return slices.Clone(sightings)
}

func (n *neighbours) note(host string, addresses []netip.Addr, now time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, addr := range addresses {
		sightings, _ := n.seen.Get(addr)
		if len(sightings) > 0 && sightings[0].host == host {
			sightings[0].at = now
		} else {
			n.seen.Add(addr, withLatest(sightings, sighting{host, cloud.OfHost(host), now}))
		}
	}
}

// withLatest puts latest first. To make room it drops the oldest sighting of the
// same service if there is one, so that many storage accounts cannot crowd out one vault.
func withLatest(sightings []sighting, latest sighting) []sighting {
	sightings = slices.DeleteFunc(sightings, func(s sighting) bool { return s.host == latest.host })
	if len(sightings) == sightingLimit {
		drop := len(sightings) - 1
		for i, s := range sightings {
			if s.service == latest.service {
				drop = i
			}
		}
		sightings = slices.Delete(sightings, drop, drop+1)
	}
	return slices.Insert(sightings, 0, latest)
}
