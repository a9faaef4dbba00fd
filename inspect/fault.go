package inspect

import "time"

// A Fault is the facts of one thing that went wrong, as the data path saw them. It has no severity and no
// sentence. Observers get it as a [Finding], once it has been judged.
type Fault struct {
	Time time.Time
	Target
	Client string
	Kind   Kind
	Fate   Fate
	// Inferred says that the fault was not seen, but follows from signs that may have another cause.
	Inferred bool
	Evidence Evidence
}

// A Fate is what became of the client's connection or request.
type Fate int

// The fates.
const (
	Stopped Fate = iota // it ended with the fault
	Spared              // the proxy made up for the fault
	WentOn              // the client was content, or had no use for it
	Unknown             // the wire does not show it
)

// Fault returns the facts of a finding, so that it can be judged again with more of them.
func (f Finding) Fault() Fault {
	fate := map[Impact]Fate{ImpactFailed: Stopped, ImpactHealed: Spared, ImpactHarmless: WentOn, ImpactSuspect: Unknown}[f.Impact()]
	return Fault{Time: f.Time, Target: f.Target, Client: f.Client, Kind: f.Kind, Fate: fate, Inferred: f.Confidence == Probable, Evidence: f.Evidence}
}

// An Impact is what a fault did. Severity alone cannot say, since a healed fault and a mere suspicion are both warnings.
type Impact string

// The impacts, as metrics name them.
const (
	ImpactFailed   Impact = "failed"   // the client failed
	ImpactSuspect  Impact = "suspect"  // something is amiss, and no client is known to have failed
	ImpactHealed   Impact = "healed"   // it would have, and was spared
	ImpactHarmless Impact = "harmless" // the client was content, as with a private CA that it trusts
)

// Impact returns what the fault did. Every count of faults goes by it.
func (f Finding) Impact() Impact {
	switch {
	case f.Outcome == Healed:
		return ImpactHealed
	case f.Severity == Error:
		return ImpactFailed
	case f.Severity == Info:
		return ImpactHarmless
	}
	return ImpactSuspect
}

// Occurrences is how many faults a finding stands for.
func (f Finding) Occurrences() int { return max(1, f.Evidence.Packets) }

// An Account says why a command failed.
type Account struct {
	Cause   AccountCause `json:"cause"`
	Summary string       `json:"summary"`
	// Advice is the next step, and Command carries it out. Either may be empty.
	Advice  string `json:"advice,omitempty"`
	Command string `json:"command,omitempty"`
}

// An AccountCause is one of the three things that can be said of a failure.
type AccountCause string

// The causes of an account. The network includes the server at its far end.
const (
	ByNetwork    AccountCause = "network"
	MaybeNetwork AccountCause = "maybe_network"
	NoFaultSeen  AccountCause = "no_fault_seen"
)
