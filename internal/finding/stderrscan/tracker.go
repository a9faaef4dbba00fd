// Package stderrscan joins what a command says on stderr with what the proxy saw.
// A tunnel often cannot tell that a record was damaged, and the command does
// not say on which connection.
package stderrscan

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/finding/explain"
)

const (
	// candidateLimit bounds the tunnels that are remembered. The likelier half stays when it is reached.
	candidateLimit = 512
	// hostLimit bounds the hosts whose certificates are followed. It is far more than one command meets.
	hostLimit = 4096
	// nearby is how close the end of a tunnel must be to the complaint to count as its cause.
	nearby = 2 * time.Second
)

// A Tracker follows one run of a command. It is an observer of the proxy, and a writer for the command's stderr.
type Tracker struct {
	mu      sync.Mutex
	scanner scanner
	run     evidence

	// OnDamage, if not nil, is called as soon as the command's words and a tunnel's end together point at a target.
	OnDamage func(inspect.Target)
	// Resolver, if not nil, is the proxy's. It gives findings their DNS evidence.
	Resolver *dnscheck.Resolver
}

type evidence struct {
	// said is the direction of the damage that the command first told of, at saidAt.
	said   inspect.Direction
	saidAt time.Time
	// tunnels have ended, and may have carried the damage.
	tunnels []inspect.Transfer
	// found says that the proxy itself reported damage that reached the client.
	found       bool
	transient   bool
	interrupted bool
	// certificates says what each host has served.
	certificates map[inspect.Target]served
}

type served struct{ right, wrong bool }

// Write looks for a complaint about a damaged record. It keeps none of the text.
func (t *Tracker) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.run.said == "" {
		t.run.said, t.run.saidAt = t.scanner.scan(text), time.Now()
	}
	return len(text), nil
}

// Observe notes the tunnels that end, and the faults that were not healed.
func (t *Tracker) Observe(record inspect.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch r := record.(type) {
	case inspect.Handshake:
		t.run.follow(r)
	case inspect.Transfer:
		if !r.Intercepted && !r.Plain && r.Received > 0 {
			t.run.remember(r)
		}
	case inspect.Finding:
		if Transient(r) {
			t.run.transient = true
			t.run.found = t.run.found || r.Kind == inspect.BadRecordMAC
		}
	}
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
	e.transient = e.transient || s.right && s.wrong
}

func (e *evidence) remember(tunnel inspect.Transfer) {
	if len(e.tunnels) == candidateLimit {
		slices.SortFunc(e.tunnels, e.likelierFirst)
		e.tunnels = e.tunnels[:candidateLimit/2]
	}
	e.tunnels = append(e.tunnels, tunnel)
}

// likelierFirst prefers a download that the client dropped, then a tunnel that
// ended as the command complained, then the one that carried the most.
func (e *evidence) likelierFirst(a, b inspect.Transfer) int {
	return slices.Compare(e.likelihood(b), e.likelihood(a))
}

func (e *evidence) likelihood(tunnel inspect.Transfer) []int64 {
	var dropped, near int64
	if tunnel.Dropped && e.said != inspect.Upload {
		dropped = 1
	}
	if e.said != "" && tunnel.Time.Sub(e.saidAt).Abs() < nearby {
		near = 1
	}
	return []int64{dropped, near, e.carried(tunnel)}
}

func (e *evidence) carried(tunnel inspect.Transfer) int64 {
	if e.said == inspect.Upload {
		return tunnel.Sent
	}
	return tunnel.Received
}

// A Conclusion is what one run of the command comes to.
type Conclusion struct {
	// Findings holds the damage that the command told of and the proxy missed.
	Findings []inspect.Finding
	// Transient says that the command met a fault that another run may not.
	Transient bool

	failed bool
}

// Revise returns one of the proxy's own findings of the run in the light of how the command ended.
// A tunnel can only suspect that a download broke off, and a failed command bears that out.
func (c Conclusion) Revise(f inspect.Finding) inspect.Finding {
	if c.failed && f.Kind == inspect.ConnectionLost && f.Severity == inspect.Warning && f.Outcome == "" && Transient(f) {
		f.Severity = inspect.Error
	}
	return f
}

// Interrupt notes that a signal ended the command, which explains the downloads that it dropped.
func (t *Tracker) Interrupt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.run.interrupted = true
}

// Conclude judges the run that has ended, and starts afresh.
func (t *Tracker) Conclude(failed bool) Conclusion {
	t.mu.Lock()
	run := t.run
	t.run, t.scanner = evidence{}, scanner{}
	t.mu.Unlock()

	conclusion := Conclusion{failed: failed, Transient: run.transient || run.said != ""}
	if run.said == "" || run.found || len(run.tunnels) == 0 {
		return conclusion
	}
	// A command that succeeded, and dropped nothing, was only quoting the words.
	if tunnel := slices.MinFunc(run.tunnels, run.likelierFirst); failed || tunnel.Dropped {
		conclusion.Findings = append(conclusion.Findings, run.finding(tunnel, failed))
	}
	return conclusion
}

func (e *evidence) finding(tunnel inspect.Transfer, failed bool) inspect.Finding {
	severity := inspect.Warning
	if failed {
		severity = inspect.Error
	}
	return explain.Finding(inspect.Finding{
		Time:       cmp.Or(tunnel.Time, e.saidAt),
		Target:     tunnel.Target,
		Kind:       inspect.BadRecordMAC,
		Severity:   severity,
		Confidence: inspect.Probable,
		Evidence: inspect.Evidence{
			Address:   tunnel.Address,
			Cause:     inspect.CauseCommandSaid,
			Obstacle:  inspect.ObstacleTunnel,
			Direction: e.said,
			Offset:    e.carried(tunnel),
		},
	})
}

// Transient reports whether f is a fault that reached the client and may well not happen again.
// By itself, a certificate, a DNS record or a parent's refusal gives no sign of that.
func Transient(f inspect.Finding) bool {
	if f.Outcome == inspect.Healed || f.Severity == inspect.Info {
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
	return false
}
