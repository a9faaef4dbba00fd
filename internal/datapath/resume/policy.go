package resume

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// This file answers the two questions of a retry: may the request be sent again, and is that worth it?

// reach is how much of a request may have got to the origin.
type reach int

const (
	reachedNothing reach = iota // no byte was written, or the origin said that it did not take the request
	reachedPart                 // the body was cut short, or the origin answered it with a bad-MAC alert
	reachedWhole
)

// A situation is all that decides whether a request may be sent again.
type situation struct {
	effect effect
	reach  reach
	// lost says that some of its body, or of a reply that had to be held, has passed and was not kept.
	lost bool
}

// obstacle returns "" if the request may be sent again, and otherwise why not.
func (s situation) obstacle() inspect.Obstacle {
	switch {
	case s.reach == reachedNothing, s.effect == effectNone, s.effect == effectOnce:
	case s.effect == effectLayer: // The registry is asked first what it has.
	case s.effect == effectStream:
		return inspect.ObstacleStream
	case s.effect == effectUnknown, s.reach == reachedWhole:
		return inspect.ObstacleEffect
	case s.effect == effectConditional:
		return inspect.ObstacleConditional
	}
	if s.lost {
		return inspect.ObstacleTooLarge
	}
	return ""
}

const (
	// retryLimit is how many retries in a row may fail in the same way, and how many are made however late it is.
	retryLimit = 5
	// undamagedLimit is how many may fail in any way where the path shows no damage. The origin then probably means it.
	undamagedLimit = 9
	// samePlace is a little more than one TLS record.
	samePlace = 17 << 10
	// nowhere is the place of a failure that was not on the way: no connection, or a busy origin.
	nowhere = -1
	// firstPause comes before the second retry in a row, and doubles up to longestPause. The first follows at once.
	firstPause   = 100 * time.Millisecond
	longestPause = 16 * firstPause
	// outagePause takes its place while an origin that did answer takes no connection, as in a restart.
	outagePause = 4 * firstPause
	// eagerTries is how many retries follow at once while damage strikes at random.
	eagerTries = 20
	// busyTime bounds the retries of a first reply that says "not now". Terraform gives a registry 10 s.
	busyTime  = 5 * time.Second
	busyLimit = 3
)

// A failure is how one try ended.
type failure struct {
	// place is how many bytes it had moved, or nowhere.
	place int64
	// damaged says that the path to the host has lately damaged a record, and outage that an origin which had answered takes no connection.
	damaged, outage bool
	// retryAfter is how long the origin has asked us to wait.
	retryAfter time.Duration
}

// retries decides whether another try is worth making. Damage that strikes at
// random will let one pass in time. A failure that comes back the same will not.
type retries struct {
	limit time.Duration
	// since is the first failure after the last progress that no later failure can undo.
	since time.Time
	// fruitless counts the failures since the last new byte, and alike the latest of them that were in one place.
	fruitless, alike int
	place            int64
	// carried is how many bytes passed before all the faults on the way, of which there were struck.
	carried int64
	struck  int
	damaged bool
}

// next counts a failure. It returns about how long to wait, or why to give up.
func (r *retries) next(now time.Time, f failure) (pause time.Duration, obstacle inspect.Obstacle) {
	if r.since.IsZero() {
		r.since = now
	}
	if f.place != nowhere {
		if max(f.place-r.place, r.place-f.place) > samePlace {
			r.alike = 0
		}
		r.place, r.carried, r.struck = f.place, r.carried+f.place, r.struck+1
	}
	r.fruitless, r.alike, r.damaged = r.fruitless+1, r.alike+1, r.damaged || f.damaged
	switch spent := now.Sub(r.since); {
	case f.retryAfter > 0 && spent+f.retryAfter > r.limit:
		return 0, inspect.ObstacleRetryTime
	case f.retryAfter > 0:
		return f.retryAfter, ""
	case r.alike > retryLimit, !r.damaged && r.fruitless > undamagedLimit:
		return 0, inspect.ObstacleNoProgress
	case r.fruitless > retryLimit && spent >= r.limit:
		return 0, inspect.ObstacleRetryTime
	case r.alike > 1 && f.outage:
		return outagePause << (r.alike - 2), ""
	case r.fruitless > 1 && !r.damaged:
		return min(firstPause<<(r.fruitless-2), longestPause), ""
	case r.alike > 1:
		return firstPause << (r.alike - 2), ""
	case r.fruitless > eagerTries:
		return firstPause, ""
	}
	return 0, ""
}

// whileBusy returns how long to wait before a read is sent again whose first reply says "not now". It
// reports false if the client is to have that reply. Waits is how many have gone before, and spent how long they took.
func whileBusy(waits int, spent, retryAfter time.Duration) (pause time.Duration, ok bool) {
	pause = max(retryAfter, 3*firstPause<<waits)
	return pause, waits < busyLimit && spent+pause <= busyTime
}

// jittered keeps transfers that broke together from coming back together.
func jittered(pause time.Duration) time.Duration {
	return pause + rand.N(min(pause, longestPause)/2+1)
}

// progress notes a new byte. Lasting says that the next try need not carry it again.
func (r *retries) progress(lasting bool) {
	r.fruitless, r.alike = 0, 0
	if lasting {
		r.since = time.Time{}
	}
}

// leastRun is more than the head of a request. A peer that hangs up sooner each time says nothing of a link's rate of damage.
const leastRun = 2 << 10

// describe says how much the link carried between faults, if it was the link that made them.
func (r *retries) describe(e *inspect.Evidence) {
	e.Tries = r.struck
	if r.damaged && r.struck > 0 && r.carried/int64(r.struck) >= leastRun {
		e.CleanRun = r.carried / int64(r.struck)
	}
}

const (
	// budgetSize is one transfer's worth of retries. One comes back each budgetRefill, and whenever a retry has worked.
	budgetSize   = undamagedLimit + 1
	budgetRefill = time.Second
	// damageMemory is how long one damaged record excuses a host's resets and stalls, which damage causes too.
	damageMemory = 10 * time.Minute
)

// A hostBudget is shared by all transfers with one host, so that together they ask little more of a failing origin than one would.
// It pays for the retries after a transfer's first that reach the origin, unless the path shows damage.
type hostBudget struct {
	mu sync.Mutex
	// full is when the budget will be, and damagedAt when a record last was.
	full, damagedAt time.Time
}

func (b *hostBudget) take(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	owed := max(b.full.Sub(now), 0) + budgetRefill
	if owed > budgetSize*budgetRefill {
		return false
	}
	b.full = now.Add(owed)
	return true
}

func (b *hostBudget) giveBack(retries int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.full = b.full.Add(-time.Duration(retries) * budgetRefill)
}

// showsDamage notes whether a failure was a damaged record, and reports whether any has been of late.
func (b *hostBudget) showsDamage(now time.Time, damaged bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if damaged {
		b.damagedAt = now
	}
	return now.Sub(b.damagedAt) < damageMemory
}
