// Package budget bounds the memory that all of a proxy's buffers hold together.
// Whoever is refused makes do with less: a smaller window or buffer, or the disk. Or it waits.
package budget

import (
	"context"
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// most is the budget where memory has no limit. More would make no transfer faster.
	most = 64 << 20
	// The budget is this part of the limit, since the collector lets the heap double, and connections need the rest.
	partOfLimit = 8
	// connectionCost is what a decrypted connection holds at the least when nobody reads it: two ends of TLS
	// and of HTTP/2, their goroutines, and the least window and buffer. A tunnel of a link, or a handover with
	// the longest head, holds about as much. Connections may take what the budget leaves.
	connectionCost = 176 << 10
	// awaitPoll is long enough for a thousand waiters to cost little.
	awaitPoll = 50 * time.Millisecond
)

// A Share is how far, in eighths, a claim may fill the budget. What only saves time gets a small one, so that it is the first to be refused.
type Share int64

// The shares.
const (
	Half Share = 4
	Most Share = 7
	// Overdraft is for what a transfer needs to be of any speed.
	Overdraft Share = 10
)

// A Budget is safe for concurrent use.
type Budget struct {
	limit int64
	used  atomic.Int64
	// connections counts those that were admitted, up to connectionLimit.
	connections     atomic.Int64
	connectionLimit int64
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget { return &Budget{limit: limit, connectionLimit: math.MaxInt64} }

// ForProcess returns a budget that follows the runtime's memory limit.
func ForProcess() *Budget { return ForLimit(debug.SetMemoryLimit(-1)) }

// ForLimit returns the budget of a process that may use so many bytes.
func ForLimit(memory int64) *Budget {
	return &Budget{limit: min(most, memory/partOfLimit), connectionLimit: (memory - memory/partOfLimit) / connectionCost}
}

// Admit reports whether there is room for one more connection that is decrypted, on a link or a handover.
// If so, the caller must call Leave when that has ended.
func (b *Budget) Admit() bool {
	if b.connections.Add(1) > b.connectionLimit {
		b.Leave()
		return false
	}
	return true
}

// Leave undoes Admit.
func (b *Budget) Leave() { b.connections.Add(-1) }

// Take claims n bytes, unless that would fill the budget past share.
func (b *Budget) Take(n int64, share Share) bool {
	if b.used.Add(n) > b.limit/8*int64(share) {
		b.used.Add(-n)
		return false
	}
	return true
}

// Fits reports whether Take would succeed now.
func (b *Budget) Fits(n int64, share Share) bool { return b.used.Load()+n <= b.limit/8*int64(share) }

// Await calls claim until it succeeds, and reports false if ctx ends first.
func Await(ctx context.Context, claim func() bool) bool {
	for !claim() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(awaitPoll):
		}
	}
	return true
}

// Add counts bytes that cannot be refused or, with a negative n, gives bytes back.
func (b *Budget) Add(n int64) { b.used.Add(n) }

// Used returns how many bytes are claimed.
func (b *Budget) Used() int64 { return b.used.Load() }
