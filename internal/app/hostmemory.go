package app

import (
	"maps"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
)

// This file remembers, from run to run, which hosts have shown damage and
// which must not be decrypted. Processes that share a state folder learn from each other.

const (
	// damageLife outlasts a long weekend. Each new fault starts it again, a healed one too.
	damageLife = 7 * 24 * time.Hour
	// suspicionLife gives a daemon time to decrypt a host and find proof.
	suspicionLife = time.Hour
	// tunnelLife is long, because learning it again costs a client a failure.
	tunnelLife = 30 * 24 * time.Hour
	// renewAfter keeps a stream of faults from rewriting the file each time.
	renewAfter = time.Hour
	// entryLimit bounds the file. The entries that end soonest go first.
	entryLimit = 1000
	// syncPeriod is how soon another process's entries are seen.
	syncPeriod = 2 * time.Second
	// closeTimeout is how long a stuck disk or lock may delay the exit.
	closeTimeout = time.Second
)

// A reason says why a host is remembered.
type reason string

const (
	damaged     reason = "damaged"
	needsTunnel reason = "needs_tunnel"
)

type key struct {
	target inspect.Target
	reason reason
}

// entries says until when each key holds.
type entries map[key]time.Time

// MemoryOptions configure a [HostMemory].
type MemoryOptions struct {
	// Dir is the state folder. It is made only when there is something to remember.
	Dir string
	// LearnDamage has damaged hosts remembered, as well as those that need a tunnel.
	LearnDamage bool
	// Failed is called at most once, if the file cannot be kept. The memory then lasts as long as the process.
	Failed func(error)
}

// A HostMemory holds lessons. None of its methods but Close waits for the disk.
type HostMemory struct {
	options          MemoryOptions
	failed           sync.Once
	wake, stop, done chan struct{}

	mu sync.Mutex
	// saved is the file as last seen, and unsaved what has been learned since.
	saved, unsaved entries
	// helped says of a damaged host whether decrypting it has healed a fault (true) or only met refusals of the CA (false).
	helped map[inspect.Target]bool
	// suspected are decrypted by this process alone.
	suspected *ttl.Map[inspect.Target, struct{}]
}

// OpenHostMemory reads what is remembered. The caller closes the result.
func OpenHostMemory(options MemoryOptions) *HostMemory {
	m := &HostMemory{
		options: options, unsaved: entries{}, helped: map[inspect.Target]bool{}, suspected: ttl.New[inspect.Target, struct{}](),
		wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{}),
	}
	m.sync()
	go m.keepInSync()
	return m
}

// Damaged reports whether target is on record as damaged, or is suspected of that.
func (m *HostMemory) Damaged(target inspect.Target) bool {
	_, suspected := m.suspected.Get(target)
	return suspected || m.OnRecord(target)
}

// OnRecord reports whether target's damage has lately been proven.
func (m *HostMemory) OnRecord(target inspect.Target) bool { return m.holds(key{target, damaged}) }

// NeedsTunnel reports whether decrypting target has lately failed a client, as when it wants a client certificate.
func (m *HostMemory) NeedsTunnel(target inspect.Target) bool {
	return m.holds(key{target, needsTunnel})
}

// Learn takes a lesson in. Suspicion lasts no longer than this process.
func (m *HostMemory) Learn(lesson judge.Lesson) {
	switch target := lesson.Target; lesson.Learnt {
	case judge.Suspected:
		m.suspected.Put(target, struct{}{}, suspicionLife)
	case judge.Proven:
		if m.options.LearnDamage {
			m.note(key{target, damaged}, damageLife)
		}
	case judge.Helped, judge.Refused:
		m.noteEffect(target, lesson.Learnt == judge.Helped)
	case judge.NeedsTunnel:
		m.note(key{target, needsTunnel}, tunnelLife)
	case judge.Cleared:
		m.forget(target)
	}
}

func (m *HostMemory) forget(target inspect.Target) {
	m.suspected.Delete(target)
	if m.OnRecord(target) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsaved[key{target, damaged}] = time.Time{}
	}
}

// Close saves what is unsaved. It forgets the damage of a host where decrypting only
// met refusals of the CA, which would otherwise fail a client in every later run.
func (m *HostMemory) Close() {
	m.mu.Lock()
	for target, helped := range m.helped {
		if !helped {
			m.unsaved[key{target, damaged}] = time.Time{}
		}
	}
	m.mu.Unlock()
	close(m.stop)
	select {
	case <-m.done:
	case <-time.After(closeTimeout):
	}
}

func (m *HostMemory) holds(k key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.until(k))
}

// until needs m.mu.
func (m *HostMemory) until(k key) time.Time {
	if until, ok := m.unsaved[k]; ok {
		return until
	}
	return m.saved[k]
}

func (m *HostMemory) note(k key, life time.Duration) {
	until := time.Now().Add(life)
	m.mu.Lock()
	defer m.mu.Unlock()
	if until.Sub(m.until(k)) < renewAfter || len(m.unsaved) >= entryLimit {
		return
	}
	m.unsaved[k] = until
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *HostMemory) noteEffect(target inspect.Target, healed bool) {
	if !m.options.LearnDamage || !m.Damaged(target) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.helped[target]; known || len(m.helped) < entryLimit {
		m.helped[target] = m.helped[target] || healed
	}
}

func (m *HostMemory) keepInSync() {
	defer close(m.done)
	ticker := time.NewTicker(syncPeriod)
	defer ticker.Stop()
	for stopping := false; !stopping; m.sync() {
		select {
		case <-m.wake:
		case <-ticker.C:
		case <-m.stop:
			stopping = true
		}
	}
}

// sync writes what is unsaved, and takes in what other processes have written.
func (m *HostMemory) sync() {
	m.mu.Lock()
	changes := maps.Clone(m.unsaved)
	m.mu.Unlock()

	var saved entries
	var err error
	if len(changes) == 0 {
		saved, err = load(m.options.Dir)
	} else {
		saved, err = update(m.options.Dir, changes, time.Now())
	}
	if err != nil {
		if len(changes) > 0 {
			m.failed.Do(func() { m.options.Failed(err) })
		}
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.saved = saved
	maps.DeleteFunc(m.unsaved, func(k key, until time.Time) bool {
		written, ok := changes[k]
		return ok && written.Equal(until)
	})
}
