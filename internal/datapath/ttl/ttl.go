// Package ttl is a bounded map whose entries lapse.
package ttl

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// size bounds each map. Losing an entry costs a probe or a search, no more.
const size = 4096

// A Map is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries *simplelru.LRU[K, entry[V]]
}

type entry[V any] struct {
	value V
	until time.Time
}

// New returns an empty map.
func New[K comparable, V any]() *Map[K, V] {
	entries, _ := simplelru.NewLRU[K, entry[V]](size, nil) // It fails only for a size below 1.
	return &Map[K, V]{entries: entries}
}

// Get returns key's value, unless it has lapsed.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e, ok := m.entries.Get(key); ok && time.Now().Before(e.until) {
		return e.value, true
	}
	return value, false
}

// Put keeps value for life.
func (m *Map[K, V]) Put(key K, value V, life time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries.Add(key, entry[V]{value, time.Now().Add(life)})
}

// Update replaces key's value, or the zero value, with what edit makes of it, and renews its life.
func (m *Map[K, V]) Update(key K, life time.Duration, edit func(*V)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, _ := m.entries.Get(key)
	now := time.Now()
	if !now.Before(e.until) {
		e = entry[V]{}
	}
	edit(&e.value)
	m.entries.Add(key, entry[V]{e.value, now.Add(life)})
}

// Delete forgets key.
func (m *Map[K, V]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries.Remove(key)
}
