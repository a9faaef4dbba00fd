package run

import (
	"cmp"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
)

const (
	// recentLimit bounds the tunnels, and the complaints, that are remembered.
	recentLimit = 512
	// hostLimit and faultLimit are far more than one command meets.
	hostLimit  = 4096
	faultLimit = 10_000
	// alikeLimit is how many faults of one kind, host and fate are kept. The rest are only counted, so that they crowd out no other.
	alikeLimit = 100
)

// A Recorder gathers the facts of each try, from the proxy and from what the command writes. It judges nothing.
type Recorder struct {
	// count takes every record at once but findings, which wait until it is known what they did to the command.
	count func(inspect.Record)
	// learn takes what the try under way gives cause to suspect.
	learn func(...judge.Lesson)

	mu  sync.Mutex
	try judge.Try
	// decrypted holds the try's hosts that were, names all of its hosts' names, and alike counts its faults.
	decrypted map[inspect.Target]bool
	names     map[string]time.Time
	alike     map[faultKey]int
	// peer is the first address that a client was connected to.
	peer string
}

type faultKey struct {
	target inspect.Target
	kind   inspect.Kind
	fate   inspect.Fate
}

func keyOf(f inspect.Fault) faultKey { return faultKey{f.Target, f.Kind, f.Fate} }

// NewRecorder returns one that calls count and learn, as its fields say.
func NewRecorder(count func(inspect.Record), learn func(...judge.Lesson)) *Recorder {
	r := &Recorder{count: count, learn: learn}
	r.Take()
	return r
}

// A Recording is one try's.
type Recording struct {
	Try       judge.Try
	decrypted map[inspect.Target]bool
	// repeats has, for each of the try's faults, how many more like it were not kept.
	repeats []int
}

// Take returns the facts so far, and starts afresh.
func (r *Recorder) Take() Recording {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := Recording{r.try, r.decrypted, make([]int, len(r.try.Faults))}
	for i, f := range slices.Backward(r.try.Faults) {
		taken.repeats[i], r.alike[keyOf(f)] = max(0, r.alike[keyOf(f)]-alikeLimit), 0
	}
	for target, host := range r.try.Hosts {
		host.Named = r.names[target.Host]
		r.try.Hosts[target] = host
	}
	r.try = judge.Try{Hosts: map[inspect.Target]judge.Host{}}
	r.decrypted, r.names, r.alike = map[inspect.Target]bool{}, map[string]time.Time{}, map[faultKey]int{}
	return taken
}

// Observe takes a record of the proxy's.
func (r *Recorder) Observe(record inspect.Record) {
	if !r.keep(record) {
		r.count(record)
	}
}

// keep notes a record, and reports whether it is a finding that must wait for the verdict.
func (r *Recorder) keep(record inspect.Record) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch record := record.(type) {
	case inspect.Finding:
		f := record.Fault()
		if r.alike[keyOf(f)] < alikeLimit {
			if len(r.try.Faults) >= faultLimit {
				r.try.Faults = r.countOldest()
			}
			r.try.Faults = append(r.try.Faults, f)
		}
		r.alike[keyOf(f)]++
		r.update(f.Target, f.Time, func(*judge.Host) {})
		return true
	case inspect.Timing:
		r.update(record.Target, time.Now().Add(-record.Duration), func(h *judge.Host) {
			if record.Step == inspect.StepDNS && record.Duration > h.Lookup {
				h.Lookup, h.LookedUp = record.Duration, time.Now()
			}
		})
	case inspect.Handshake:
		r.noteHandshake(record)
	case inspect.Departure:
		r.remember(record.SoFar)
	case inspect.Transfer:
		r.noteTransfer(record)
	}
	return false
}

// countOldest makes room by counting the older half of the faults as they stand. The one that fails a command comes last.
func (r *Recorder) countOldest() (rest []inspect.Fault) {
	older, rest := r.try.Faults[:faultLimit/2], slices.Clone(r.try.Faults[faultLimit/2:])
	for _, f := range older {
		found := judge.Alone(f)
		for range 1 + max(0, r.alike[keyOf(f)]-alikeLimit) {
			r.count(found)
		}
		delete(r.alike, keyOf(f))
	}
	return rest
}

func (r *Recorder) update(target inspect.Target, asked time.Time, edit func(*judge.Host)) {
	host, known := r.try.Hosts[target]
	if !known && len(r.try.Hosts) == hostLimit {
		return
	}
	if !known {
		host.Asked = asked
		if _, listed := r.names[target.Host]; !listed {
			r.names[target.Host] = time.Time{}
		}
	}
	edit(&host)
	r.try.Hosts[target] = host
}

func (r *Recorder) noteHandshake(h inspect.Handshake) {
	r.peer = cmp.Or(r.peer, h.Address)
	r.update(h.Target, h.Time.Add(-h.Duration), func(host *judge.Host) {
		r.decrypted[h.Target] = r.decrypted[h.Target] || h.Intercepted
		host.Connections++
		host.WrongCertificate = host.WrongCertificate || h.Result == inspect.ResultWrongCertificate
		if h.Result.Failed() {
			if host.Failures++; host.Failures == 1 || host.Open < host.FewestOpen {
				host.FewestOpen = host.Open
			}
			return
		}
		host.Open++
		host.FirstWorked, host.LastWorked, host.MostOpen = cmp.Or(host.FirstWorked, h.Time), h.Time, max(host.MostOpen, host.Open)
	})
}

func (r *Recorder) noteTransfer(t inspect.Transfer) {
	r.update(t.Target, t.Time, func(host *judge.Host) {
		host.Bytes += t.Sent + t.Received
		if t.End.Age > 0 || t.Intercepted {
			host.Open = max(0, host.Open-1)
		}
		if t.Plain && host.Open == 0 {
			host.Connections++
		}
		if !t.Dropped && !t.End.Waiting && !t.End.Reported && !t.End.Objected && t.Received >= inspect.LeastDownload {
			host.Whole = t
		}
	})
	if !t.Intercepted && !t.Plain && t.Received > 0 && !t.End.Departed {
		r.remember(t)
		r.learn(r.try.Suspects(t)...)
	}
}

// remember makes room by forgetting the older of the tunnels that ended well and, failing those, the oldest.
func (r *Recorder) remember(tunnel inspect.Transfer) {
	if all := r.try.Tunnels; len(all) == recentLimit {
		older := slices.DeleteFunc(all[:recentLimit/2], func(t inspect.Transfer) bool { return !r.try.Notable(t) })
		r.try.Tunnels = slices.Concat(older[max(0, len(older)-recentLimit/4):], all[recentLimit/2:])
	}
	r.try.Tunnels = append(r.try.Tunnels, tunnel)
}

// Listener returns what reads one of the command's streams. It keeps none of the text.
func (r *Recorder) Listener() io.Writer { return &listener{recorder: r} }

type listener struct {
	recorder *Recorder
	scanner  catalog.Scanner
}

func (l *listener) Write(text []byte) (int, error) {
	r, now := l.recorder, time.Now()
	complaint := l.scanner.Scan(text, r.knows)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.try.Spoke = now
	for _, host := range complaint.Hosts {
		r.names[host] = now
	}
	if complaint.Sign != 0 {
		r.try.Said |= complaint.Sign
		r.try.Complaints = append(r.try.Complaints[max(0, len(r.try.Complaints)-recentLimit+1):], judge.Complaint{Complaint: complaint, Time: now})
	}
	if complaint.Sign&catalog.Damage != 0 {
		r.learn(r.try.Suspects(r.try.Tunnels...)...)
	}
	return len(text), nil
}

func (r *Recorder) knows(host string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.names[host]
	return known
}
