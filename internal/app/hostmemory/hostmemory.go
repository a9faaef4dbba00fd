// Package hostmemory remembers, from run to run, which hosts have shown damage and
// which must not be decrypted. Processes that share a state folder learn from each other.
package hostmemory

import (
	"maps"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
)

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

// Options configure a [Memory].
type Options struct {
	// Dir is the state folder. It is made only when there is something to remember.
	Dir string
	// LearnDamage has damaged hosts remembered, as well as those that need a tunnel.
	LearnDamage bool
	// Failed is called at most once, if the file cannot be kept. The memory then lasts as long as the process.
	Failed func(error)
}

// A Memory is an observer of the proxy. None of its methods but Close waits for the disk.
type Memory struct {
	options          Options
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

// Open reads what is remembered. The caller closes the result.
func Open(options Options) *Memory {
	m := &Memory{
		options: options, unsaved: entries{}, helped: map[inspect.Target]bool{}, suspected: ttl.New[inspect.Target, struct{}](),
		wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{}),
	}
	m.sync()
	go m.keepInSync()
	return m
}

// Damaged reports whether target is on record as damaged, or is suspected of that.
func (m *Memory) Damaged(target inspect.Target) bool {
	_, suspected := m.suspected.Get(target)
	return suspected || m.OnRecord(target)
}

// OnRecord reports whether target's damage has lately been proven.
func (m *Memory) OnRecord(target inspect.Target) bool { return m.holds(key{target, damaged}) }

// NeedsTunnel reports whether decrypting target has lately failed a client, as when it wants a client certificate.
func (m *Memory) NeedsTunnel(target inspect.Target) bool { return m.holds(key{target, needsTunnel}) }

// Suspect has this process take target for damaged. Nothing of that is kept.
func (m *Memory) Suspect(target inspect.Target) { m.suspected.Put(target, struct{}{}, suspicionLife) }

// Record remembers that target's damage is proven.
func (m *Memory) Record(target inspect.Target) {
	if m.options.LearnDamage {
		m.note(key{target, damaged}, damageLife)
	}
}

// Forget takes a target's damage off the record.
func (m *Memory) Forget(target inspect.Target) {
	m.suspected.Delete(target)
	if m.OnRecord(target) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsaved[key{target, damaged}] = time.Time{}
	}
}

// Observe learns from findings. Only a decrypted transfer proves damage by itself: it breaks on a bad record, or decrypting heals it.
func (m *Memory) Observe(record inspect.Record) {
	f, ok := record.(inspect.Finding)
	switch {
	case !ok:
	case f.Evidence.Obstacle == inspect.ObstacleNeedsTunnel:
		m.note(key{f.Target, needsTunnel}, tunnelLife)
	case f.Kind == inspect.CANotTrusted:
		m.noteEffect(f.Target, false)
	case !IsDamage(f):
	case f.Confidence != inspect.Confirmed:
		if f.Evidence.Obstacle != "" { // It is a tunnel's, in a transfer that decrypting could have healed.
			m.Suspect(f.Target)
		}
	case f.Outcome == inspect.Healed:
		m.Record(f.Target)
		m.noteEffect(f.Target, true)
	case f.Kind == inspect.BadRecordMAC:
		m.Record(f.Target)
	}
}

// IsDamage reports whether f is of the kind that only interception can heal.
func IsDamage(f inspect.Finding) bool {
	return (f.Kind == inspect.BadRecordMAC || f.Kind == inspect.ConnectionLost) && f.Severity != inspect.Info
}

// Close saves what is unsaved. It forgets the damage of a host where decrypting only
// met refusals of the CA, which would otherwise fail a client in every later run.
func (m *Memory) Close() {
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

func (m *Memory) holds(k key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.until(k))
}

// until needs m.mu.
func (m *Memory) until(k key) time.Time {
	if until, ok := m.unsaved[k]; ok {
		return until
	}
	return m.saved[k]
}

func (m *Memory) note(k key, life time.Duration) {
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

func (m *Memory) noteEffect(target inspect.Target, healed bool) {
	if !m.options.LearnDamage || !m.Damaged(target) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.helped[target]; known || len(m.helped) < entryLimit {
		m.helped[target] = m.helped[target] || healed
	}
}

func (m *Memory) keepInSync() {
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
func (m *Memory) sync() {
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
