package report

import "time"

// longestLull bounds how many successes between two failures are taken for one fault that comes and goes.
const longestLull = 10

// A recovery works out whether a host that failed is working again. One success
// is enough after an outage, but not for a fault that has come back before, nor
// for one that struck a transfer further in than any has reached since.
type recovery struct {
	lastFailure time.Time
	// since is the time of the first of the successes that followed lastFailure.
	since     time.Time
	successes int
	// lull is the most successes that were followed by another failure.
	lull int
	// unproven is the size of transfer that has failed and not succeeded since.
	unproven int64
}

func (r *recovery) fail(at time.Time, bytes int64) {
	if r.successes > 0 && at.Before(r.since) {
		return
	}
	r.lull = min(max(r.lull, r.successes), longestLull)
	r.successes, r.unproven = 0, max(r.unproven, bytes)
	if at.After(r.lastFailure) {
		r.lastFailure = at
	}
}

func (r *recovery) succeed(at time.Time, handshakes int) {
	if r.lastFailure.IsZero() || !at.After(r.lastFailure) {
		return
	}
	if r.successes == 0 {
		r.since = at
	}
	r.successes += handshakes
}

// carry notes a whole transfer. One before the next handshake may be the very one that failed.
func (r *recovery) carry(bytes int64) {
	if r.successes > 0 && bytes >= r.unproven {
		r.unproven = 0
	}
}

// recovered returns since when the host has been working, or the zero time.
func (r *recovery) recovered() time.Time {
	if r.successes <= 2*r.lull || r.unproven > 0 {
		return time.Time{}
	}
	return r.since.UTC()
}
