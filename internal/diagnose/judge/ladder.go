package judge

import (
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// A Lesson is something to remember of a host.
type Lesson struct {
	Target inspect.Target
	Learnt Learnt
}

// Learnt is what a [Lesson] says.
type Learnt int

// What can be learnt.
const (
	// Suspected has the host decrypted for now, and Proven in later runs too.
	Suspected Learnt = iota
	Proven
	// Helped says that decrypting it has healed a fault, and Refused that a client would not have the CA.
	Helped
	Refused
	// NeedsTunnel says that its server must speak with the client itself.
	NeedsTunnel
	// Cleared takes its damage off the record.
	Cleared
)

// lessonsOf reads a fault by itself. Only what was decrypted, or seen by a probe, proves anything without the client's words.
func lessonsOf(f inspect.Fault) []Lesson {
	switch {
	case f.Evidence.Obstacle == inspect.ObstacleNeedsTunnel:
		return []Lesson{{f.Target, NeedsTunnel}}
	case f.Kind == inspect.CANotTrusted:
		return []Lesson{{f.Target, Refused}}
	case f.Fate == inspect.WentOn || !catalog.Cures(catalog.Decrypt, f):
	case f.Inferred && f.Evidence.Obstacle != "":
		return []Lesson{{f.Target, Suspected}}
	case f.Inferred:
	case f.Fate == inspect.Spared:
		return []Lesson{{f.Target, Proven}, {f.Target, Helped}}
	case f.Kind == inspect.BadRecordMAC, f.Evidence.Reason == inspect.ReasonCertificateVaries:
		return []Lesson{{f.Target, Proven}}
	}
	return nil
}

// A weight is what a fault of a failed try earns.
type weight int

const (
	// nothing is earned by a fault that will not pass, or that the client got past.
	nothing weight = iota
	// suspicion is a sign that a healthy network gives too, such as a dropped download. It earns one more try.
	suspicion
	// passing is a fault that was seen, and that another try may not meet.
	passing
	// proof is damage that the wire and the client's words both show.
	proof
)

// wordsFor holds the signs that bear a cause out.
var wordsFor = map[inspect.Cause]catalog.Sign{
	inspect.CauseTwoAlerts: catalog.Damage, inspect.CauseCommandSaid: catalog.Damage,
	inspect.CauseCut: catalog.CutShort | catalog.CutUpload, inspect.CauseReset: catalog.CutShort,
	inspect.CauseStreamReset: catalog.StreamReset, inspect.CauseGoAway: catalog.GoAway,
	inspect.CauseSilent: catalog.TimedOut, inspect.CauseSlow: catalog.TimedOut,
}

func (c *trial) weigh(f inspect.Fault) weight {
	switch {
	case !c.try.failed() || !transient(f) || c.gotPast(f):
		return nothing
	case c.hearsay(f):
		return suspicion
	case !f.Inferred || f.Kind == inspect.HandshakeFailed || f.Kind == inspect.ServerError:
		return passing
	}
	signs := wordsFor[f.Evidence.Cause]
	onWire := slices.ContainsFunc(c.try.Tunnels, func(t inspect.Transfer) bool { return t.Target == f.Target && broken(t, c.try.Said) })
	switch inWords := c.try.said(signs); {
	case inWords && onWire && signs != catalog.TimedOut:
		return proof
	case inWords && f.Evidence.Cause != inspect.CauseCommandSaid, onWire && signs&catalog.CutShort != 0:
		return passing
	}
	return suspicion
}

// A Ladder is how far a run has gone. It climbs only on evidence, and climbs down where decrypting may be what fails the command.
type Ladder struct {
	// Decrypting says that it stands on the top rung.
	Decrypting bool
	// suspects have had the one rerun that suspicion earns, spared are tunnelled for the rest of
	// the run, and decrypted are those that a try has climbed for.
	suspects, spared, decrypted map[inspect.Target]bool
}

// Spares reports whether decrypting a target has failed an earlier try.
func (l Ladder) Spares(target inspect.Target) bool { return l.spared[target] }

// A step is what a failed try earns.
type step struct {
	why     string
	lessons []Lesson
}

// after returns the ladder for the next try, and the step to it.
func (l Ladder) after(c *trial, flags Flags) (next Ladder, s step) {
	const fault = "after a network fault"
	if !c.try.failed() || c.try.Interrupted {
		return l, s
	}
	next = Ladder{l.Decrypting, map[inspect.Target]bool{}, map[inspect.Target]bool{}, map[inspect.Target]bool{}}
	maps.Copy(next.suspects, l.suspects)
	maps.Copy(next.spared, l.spared)
	maps.Copy(next.decrypted, l.decrypted)
	decrypt := func(target inspect.Target, learnt Learnt) {
		if flags.Intercept.Auto && !l.spared[target] {
			next.Decrypting, next.decrypted[target], s.lessons = true, true, append(s.lessons, Lesson{target, learnt})
		}
	}
	tunnel := func(target inspect.Target, why string) {
		next.spared[target], s.why, s.lessons = true, why, append(s.lessons, Lesson{target, Cleared})
	}

	healed := map[inspect.Target]bool{}
	for _, f := range c.faults {
		healed[f.Target] = healed[f.Target] || f.Fate == inspect.Spared
		weight := c.weigh(f)
		switch {
		case f.Kind == inspect.CANotTrusted && !l.spared[f.Target]:
			tunnel(f.Target, "after a client refused tlsmedic's CA")
			continue
		case weight == nothing, weight == suspicion && l.suspects[f.Target]:
			continue
		}
		s.why, next.suspects[f.Target] = fault, next.suspects[f.Target] || weight == suspicion
		if wantsDecrypting(f) && weight == proof {
			decrypt(f.Target, Proven)
		} else if wantsDecrypting(f) {
			decrypt(f.Target, Suspected)
		}
	}
	for _, target := range c.try.varying() {
		s.why = fault
		decrypt(target, Proven)
	}

	explained := slices.ContainsFunc(c.faults, func(f inspect.Fault) bool { return f.Fate == inspect.Stopped })
	unseenJava := !c.try.JavaRouted && slices.Contains(c.try.Programs, "java") && c.try.said(catalog.Damage|catalog.CutShort|catalog.WrongName)
	switch {
	case s.why != "", explained:
	case unseenJava:
		next.Decrypting, s.why = true, "after Java, which went past the proxy, told of a TLS fault"
	default:
		for _, target := range c.try.targets(func(h Host) bool { return h.ForItsRecord }) {
			if !healed[target] {
				tunnel(target, "with "+target.Host+" decrypted and nothing healed, so that is tunnelled again")
			}
		}
	}
	return next, s
}

// wantsDecrypting reports whether a fault struck where decrypting might have healed it.
func wantsDecrypting(f inspect.Fault) bool {
	e := f.Evidence
	barred := e.Undecrypted != "" && e.Undecrypted != inspect.UndecryptedYet
	return reached(f) && e.Obstacle != "" && !barred && catalog.Cures(catalog.Decrypt, f)
}
