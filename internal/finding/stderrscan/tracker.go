// Package stderrscan weighs what the proxy saw against how a command ended and
// what it said on stderr. The end of a tunnel is the evidence, and proves little
// by itself. A failure makes it worth reporting, and the command's words say what it was.
package stderrscan

import (
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// candidateLimit bounds the tunnels, and the complaints, that are remembered.
	candidateLimit = 512
	// hostLimit bounds the hosts whose certificates are followed. It is far more than one command meets.
	hostLimit = 4096
)

// A Tracker follows one run of a command. It is an observer of the proxy, and a writer for the command's stderr.
type Tracker struct {
	// OnDamage, if not nil, is called as soon as the command's words and a tunnel's end together point at a target.
	OnDamage func(inspect.Target)
	// Resolver, if not nil, is the proxy's. It gives findings their DNS evidence.
	Resolver *dnscheck.Resolver
	// Deaf says that the command's stderr is not written to the tracker, so that its silence means nothing.
	Deaf bool

	mu      sync.Mutex
	scanner scanner
	run     evidence
}

// evidence is all that is known of one run.
type evidence struct {
	// said holds the signs of all complaints, also those that have been forgotten.
	said       sign
	complaints []complaint
	// spoke is when the command last wrote anything.
	spoke   time.Time
	tunnels []inspect.Transfer
	// whole has, for each target, its latest transfer of some size that ended well, decrypted or not.
	whole map[inspect.Target]inspect.Transfer
	// explained says that the proxy itself found a fault, other than a broken tunnel, that reached the client.
	explained bool
	// narrow says that a path was found to drop large packets.
	narrow bool
	// transient says that the proxy found a fault that may pass, and varies that a host served both a right certificate and a wrong one.
	transient, varies bool
	interrupted       bool
	// certificates says what each host has served.
	certificates map[inspect.Target]served

	failed bool
	ended  time.Time
}

type complaint struct {
	sign sign
	time time.Time
}

type served struct{ right, wrong bool }

// Write looks for complaints. It keeps none of the text.
func (t *Tracker) Write(text []byte) (int, error) {
	t.mu.Lock()
	var damaged []inspect.Target
	t.run.spoke = time.Now()
	if found := t.scanner.scan(text); found != 0 {
		t.run.said |= found
		t.run.complaints = append(t.run.complaints[max(0, len(t.run.complaints)-candidateLimit+1):], complaint{found, time.Now()})
		if found&damage != 0 {
			damaged = t.run.damaged(t.run.tunnels)
		}
	}
	t.mu.Unlock()
	t.tell(damaged)
	return len(text), nil
}

// Observe notes the tunnels that end, and the faults that were not healed.
func (t *Tracker) Observe(record inspect.Record) {
	t.mu.Lock()
	var damaged []inspect.Target
	switch r := record.(type) {
	case inspect.Handshake:
		t.run.follow(r)
	case inspect.Departure:
		t.run.remember(r.SoFar)
	case inspect.Transfer:
		t.run.noteWhole(r)
		if !r.Intercepted && !r.Plain && r.Received > 0 && !r.End.Departed {
			t.run.remember(r)
			damaged = t.run.damaged([]inspect.Transfer{r})
		}
	case inspect.Finding:
		t.run.transient = t.run.transient || Transient(r)
		brokenTunnel := r.Evidence.Obstacle == inspect.ObstacleTunnel || r.Evidence.Obstacle == inspect.ObstacleUntrustedCA
		t.run.explained = t.run.explained || r.Severity == inspect.Error && !brokenTunnel
		t.run.narrow = t.run.narrow || r.Evidence.Reason == inspect.ReasonPathMTU && r.Outcome != inspect.Healed
	}
	t.mu.Unlock()
	t.tell(damaged)
}

func (t *Tracker) tell(damaged []inspect.Target) {
	for _, target := range damaged {
		if t.OnDamage != nil {
			t.OnDamage(target)
		}
	}
}

// Interrupt notes that a signal ended the command, which explains the downloads that it dropped.
func (t *Tracker) Interrupt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.run.interrupted = true
}

// follow counts a wrong certificate as transient if the host has also served the right one, as when DNS rotates.
func (e *evidence) follow(h inspect.Handshake) {
	s, known := e.certificates[h.Target]
	if !known && len(e.certificates) == hostLimit {
		return
	}
	if e.certificates == nil {
		e.certificates = make(map[inspect.Target]served)
	}
	s.right = s.right || h.Result == inspect.ResultOK
	s.wrong = s.wrong || h.Result == inspect.ResultWrongCertificate
	e.certificates[h.Target] = s
	e.varies = e.varies || s.right && s.wrong
}

// remember makes room by forgetting the older of the tunnels that ended well and, failing those, the oldest.
func (e *evidence) remember(tunnel inspect.Transfer) {
	if len(e.tunnels) == candidateLimit {
		older, newer := e.tunnels[:candidateLimit/2], e.tunnels[candidateLimit/2:]
		older = slices.DeleteFunc(older, func(t inspect.Transfer) bool { return !t.Dropped && !t.End.Waiting && !e.near(damage, t) })
		e.tunnels = slices.Concat(older[max(0, len(older)-candidateLimit/4):], newer)
	}
	e.tunnels = append(e.tunnels, tunnel)
}

// Transient reports whether f is a fault that reached the client and may well not happen again.
// By itself, a certificate, a DNS record or a parent's refusal gives no sign of that.
func Transient(f inspect.Finding) bool {
	if f.Outcome == inspect.Healed || f.Severity == inspect.Info {
		return false
	}
	switch f.Evidence.Reason {
	case inspect.ReasonNotRepeated, inspect.ReasonCertificateVaries, inspect.ReasonPathMTU:
		return true
	case "", inspect.ReasonNoHelloWorks: // A server that is starting fails every hello too.
	default:
		return false
	}
	switch f.Kind {
	case inspect.BadRecordMAC:
		return true
	case inspect.ConnectionLost:
		return f.Evidence.Cause != inspect.CauseUnterminated
	case inspect.HandshakeFailed:
		return slices.Contains([]inspect.Cause{inspect.CauseReset, inspect.CauseCut, inspect.CauseSilent}, f.Evidence.Cause)
	}
	return f.Evidence.Obstacle == inspect.ObstacleNeedsTunnel
}
