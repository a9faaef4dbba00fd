package run

import (
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/hostmemory"
	"github.com/tlsmedic/tlsmedic/internal/finding/stderrscan"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// A failedTry is what is known of a try that failed, with no signal involved.
type failedTry struct {
	findings []weighed
	// varies says that a host served both a right certificate and a wrong one.
	varies bool
	// javaUnseen says that a Java ran past the proxy, and that the command told of a fault which the proxy could heal.
	javaUnseen bool
	// onRecord lists the hosts that were decrypted for their proven damage alone.
	onRecord []inspect.Target
}

type weighed struct {
	inspect.Finding
	weight stderrscan.Weight
}

// A step is what a failed try earns.
type step struct {
	// why completes "the command failed with exit code 1". It is empty if no rerun is earned.
	why string
	// decrypt lists the hosts to decrypt from now on, record those to remember, and tunnel those to leave alone.
	decrypt, record, tunnel []inspect.Target
}

// A ladder is how far a run has gone. It climbs only on evidence, and climbs down where decrypting may be what fails the command.
type ladder struct {
	rung environ.Rung
	auto bool
	// suspects have had the one rerun that suspicion earns, and spared are tunnelled for the rest of the run.
	suspects, spared map[inspect.Target]bool
}

func newLadder(rung environ.Rung, auto bool) ladder {
	return ladder{rung: rung, auto: auto, suspects: map[inspect.Target]bool{}, spared: map[inspect.Target]bool{}}
}

// after returns the ladder for the next try, and the step to it.
func (l ladder) after(try failedTry) (next ladder, s step) {
	const fault = "after a TLS fault"
	next = ladder{rung: l.rung, auto: l.auto, suspects: maps.Clone(l.suspects), spared: maps.Clone(l.spared)}
	explained, healed := try.varies, map[inspect.Target]bool{}
	for _, f := range try.findings {
		explained = explained || f.Severity == inspect.Error
		healed[f.Target] = healed[f.Target] || f.Outcome == inspect.Healed
		switch {
		case f.Kind == inspect.CANotTrusted && !l.spared[f.Target]:
			s.why, s.tunnel = "after a client refused tlsmedic's CA", append(s.tunnel, f.Target)
			continue
		case f.weight == stderrscan.Nothing, f.weight == stderrscan.Suspicion && l.suspects[f.Target]:
			continue
		case f.weight == stderrscan.Suspicion:
			next.suspects[f.Target] = true
		}
		s.why = fault
		if l.auto && hostmemory.IsDamage(f.Finding) && f.Evidence.Obstacle != "" && !l.spared[f.Target] {
			next.rung, s.decrypt = environ.Decrypt, append(s.decrypt, f.Target)
			if f.weight == stderrscan.Proof {
				s.record = append(s.record, f.Target)
			}
		}
	}
	switch {
	case s.why != "":
	case try.varies:
		s.why = fault
	case explained:
	case try.javaUnseen:
		next.rung, s.why = environ.Decrypt, "after Java, which went past the proxy, told of a TLS fault"
	default:
		if s.tunnel = slices.DeleteFunc(slices.Clone(try.onRecord), func(t inspect.Target) bool { return healed[t] }); len(s.tunnel) > 0 {
			s.why = "with " + s.tunnel[0].Host + " decrypted and nothing healed, so that is tunnelled again"
		}
	}
	for _, target := range s.tunnel {
		next.spared[target] = true
	}
	return next, s
}
