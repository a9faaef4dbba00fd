package proxy

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// tableSize bounds each of the proxy's tables. Losing an entry costs a probe or a search, no more.
const tableSize = 4096

// A table is a bounded map whose entries lapse. It is safe for concurrent use.
type table[K comparable, V any] struct {
	mu      sync.Mutex
	entries *simplelru.LRU[K, entry[V]]
}

type entry[V any] struct {
	value V
	until time.Time
}

func newTable[K comparable, V any]() *table[K, V] {
	entries, _ := simplelru.NewLRU[K, entry[V]](tableSize, nil) // It fails only for a size below 1.
	return &table[K, V]{entries: entries}
}

func (t *table[K, V]) get(key K) (value V, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e, ok := t.entries.Get(key); ok && time.Now().Before(e.until) {
		return e.value, true
	}
	return value, false
}

func (t *table[K, V]) put(key K, value V, life time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Add(key, entry[V]{value, time.Now().Add(life)})
}

// update replaces key's value, or the zero value, with what edit makes of it, and renews its life.
func (t *table[K, V]) update(key K, life time.Duration, edit func(*V)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, _ := t.entries.Get(key)
	now := time.Now()
	if !now.Before(e.until) {
		e = entry[V]{}
	}
	edit(&e.value)
	t.entries.Add(key, entry[V]{e.value, now.Add(life)})
}

func (t *table[K, V]) forget(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Remove(key)
}
