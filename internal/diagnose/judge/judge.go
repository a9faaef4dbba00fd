// Package judge turns facts, flags and an exit code into a verdict. It is the one place that
// sets a severity, and that decides on a rerun, on what to learn and on advice. It is pure.
package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// A Verdict is all that follows from some facts.
type Verdict struct {
	// Findings has one for each of the faults that stand by themselves.
	Findings []inspect.Finding
	// ByTry has one for each fault of each try, and then those that only the judge could find.
	ByTry [][]inspect.Finding
	// Lessons are for later connections and runs.
	Lessons []Lesson

	// The rest is about the last try.

	// Deduced are the findings that only the judge could find.
	Deduced []inspect.Finding
	// Rerun completes "the command failed with exit code 1". It is empty if no rerun is earned.
	Rerun string
	// Ladder is where another try would stand.
	Ladder Ladder
	// Account and Change are zero unless the try failed by itself.
	Account inspect.Account
	Change  Change
	// Recover says that the account's next step is about a deploy's state, and so comes before any change.
	Recover bool
}

// Judge returns the verdict on facts.
func Judge(facts Facts, flags Flags) (v Verdict) {
	passed, setup := facts.Passed, catalog.Setup{Inputs: flags.Inputs, Repeatable: repeatable(flags.Args)}
	for _, f := range facts.Faults {
		v.Lessons = append(v.Lessons, lessonsOf(f)...)
		v.Findings = append(v.Findings, finding(withBar(f, flags, flags.Decrypting), passed, setup))
	}
	if len(facts.Tries) == 0 {
		return v
	}

	v.Ladder = Ladder{Decrypting: flags.Decrypting}
	var cases []*trial
	var step step
	for i := range facts.Tries {
		c := newTrial(&facts.Tries[i], flags, v.Ladder)
		v.Ladder, step = v.Ladder.after(c, flags)
		cases = append(cases, c)
	}
	last := cases[len(cases)-1]
	mending := recoveryFor(last.try, flags)
	passed, setup.Unrepeatable = !last.try.failed(), mending.forbidsRerun
	for _, c := range cases {
		var findings []inspect.Finding
		for _, f := range c.faults {
			if passed && c != last && outlived(f, last.faults) {
				f.Fate, f.Evidence.Remedy = inspect.Spared, inspect.RemedyRerun
			}
			findings = append(findings, finding(f, passed, setup))
		}
		v.ByTry = append(v.ByTry, findings)
	}
	v.Deduced, v.Lessons = v.ByTry[len(cases)-1][len(last.try.Faults):], append(v.Lessons, step.lessons...)
	if passed || last.try.Interrupted {
		return v
	}
	if !mending.forbidsRerun {
		v.Rerun, v.Change = step.why, changeFor(last, flags, setup.Repeatable)
	}
	v.Account, v.Recover = accountOf(last, mending), mending.command != ""
	return v
}

// Alone returns the finding for a fault of no command's.
func Alone(f inspect.Fault) inspect.Finding {
	return Judge(Facts{Faults: []inspect.Fault{f}}, Flags{}).Findings[0]
}

// finding gives a fault its severity and its words. Whatever a command that passed has met, it got over it.
func finding(f inspect.Fault, passed bool, setup catalog.Setup) inspect.Finding {
	found := inspect.Finding{
		Time: f.Time, Target: f.Target, Client: f.Client, Kind: f.Kind, Evidence: f.Evidence,
		Severity: inspect.Warning, Confidence: inspect.Confirmed, Outcome: catalog.OutcomeOf(f.Evidence.Obstacle),
	}
	switch {
	case f.Fate == inspect.Spared:
		found.Outcome = inspect.Healed
	case f.Fate == inspect.WentOn:
		found.Severity, found.Outcome = inspect.Info, ""
	case f.Fate == inspect.Stopped && !passed:
		found.Severity = inspect.Error
	}
	if f.Inferred {
		found.Confidence = inspect.Probable
	}
	return catalog.Describe(found, setup)
}

// withBar adds why a tunnel was not decrypted, where the flags tell. Decrypting says that every client had been offered the CA.
func withBar(f inspect.Fault, flags Flags, decrypting bool) inspect.Fault {
	e := &f.Evidence
	switch {
	case e.Undecrypted != "", e.Obstacle != inspect.ObstacleTunnel && e.Reason != inspect.ReasonCertificateVaries:
	case flags.excludes(f.Target):
		e.Undecrypted = inspect.UndecryptedExcluded
	case decrypting && flags.Intercept.GroundFor(f.Target, false) == config.Listed:
		e.Undecrypted = inspect.UndecryptedClient
	case flags.Intercept.Auto:
		e.Undecrypted = inspect.UndecryptedYet
	}
	return f
}

// outlived reports whether a fault of a failed try is one that running the command again got past.
// A lasting fault that the last try met too, such as a name that never resolves, is not.
func outlived(f inspect.Fault, last []inspect.Fault) bool {
	return f.Fate == inspect.Stopped && (transient(f) || !slices.ContainsFunc(last, func(again inspect.Fault) bool {
		return again.Target == f.Target && again.Kind == f.Kind && again.Fate == inspect.Stopped
	}))
}

// reached reports whether a fault may have reached its client.
func reached(f inspect.Fault) bool { return f.Fate == inspect.Stopped || f.Fate == inspect.Unknown }

// transient reports whether a fault reached its client, and may well not happen again.
func transient(f inspect.Fault) bool { return reached(f) && catalog.Cures(catalog.Rerun, f) }

// targets returns those of the try's hosts that keep picks, in order.
func (t *Try) targets(keep func(Host) bool) []inspect.Target {
	all := slices.SortedFunc(maps.Keys(t.Hosts), func(a, b inspect.Target) int { return cmp.Or(cmp.Compare(a.Host, b.Host), a.Port-b.Port) })
	return slices.DeleteFunc(all, func(target inspect.Target) bool { return !keep(t.Hosts[target]) })
}
