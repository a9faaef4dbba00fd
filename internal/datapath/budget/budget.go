// Package budget bounds the memory that all of a proxy's buffers hold together.
// Whoever is refused makes do with less: a smaller window or buffer, or the disk.
package budget

import (
	"runtime/debug"
	"sync/atomic"
)

const (
	// most is the budget where memory has no limit. More would make no transfer faster.
	most = 64 << 20
	// The budget is this part of the limit, since the collector lets the heap double, and connections need the rest.
	partOfLimit = 4
)

// A Share is how far, in eighths, a claim may fill the budget. What only saves time gets a small one, so that it is the first to be refused.
type Share int64

// The shares.
const (
	Half Share = 4
	Most Share = 7
)

// A Budget is safe for concurrent use.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget { return &Budget{limit: limit} }

// ForProcess returns a budget that follows the runtime's memory limit.
func ForProcess() *Budget { return New(min(most, debug.SetMemoryLimit(-1)/partOfLimit)) }

// Take claims n bytes, unless that would fill the budget past share.
func (b *Budget) Take(n int64, share Share) bool {
	if b.used.Add(n) > b.limit/8*int64(share) {
		b.used.Add(-n)
		return false
	}
	return true
}

// Add counts bytes that cannot be refused or, with a negative n, gives bytes back.
func (b *Budget) Add(n int64) { b.used.Add(n) }

// Used returns how many bytes are claimed.
func (b *Budget) Used() int64 { return b.used.Load() }
