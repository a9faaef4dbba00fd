package report

import (
	"cmp"
	"strconv"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report/words"
)

// A Run says who made some records, and where: one command under run, or one serve.
type Run struct {
	// ID is random. It lets a run that arrives twice count once.
	ID      string `json:"id,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Agent is the CI service's name for the machine.
	Agent string `json:"agent,omitempty"`
	// Source is the IP address that the machine's connections come from.
	Source string            `json:"source_address,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Build  Build             `json:"build,omitzero"`
	// ExitCode is that of the command's last try. It is nil where there was no command.
	ExitCode *int `json:"exit_code,omitempty"`
	// Reruns counts the tries after the first.
	Reruns int `json:"reruns,omitempty"`

	// Seen and Faults are filled in by the collector.
	Seen
	Faults map[inspect.Kind]Faults `json:"faults,omitempty"`
}

// A Build is the CI job that a run was part of.
type Build struct {
	// Service is "github", "azure-pipelines" or "gitlab".
	Service string `json:"service,omitempty"`
	// Pipeline names the repository or pipeline, and Job the part of it.
	Pipeline string `json:"pipeline,omitempty"`
	Job      string `json:"job,omitempty"`
	ID       string `json:"id,omitempty"`
	URL      string `json:"url,omitempty"`
}

// String gives "shop/infra deploy 4711", or as much of it as is known.
func (b Build) String() string { return words.Join(" ", b.Pipeline, b.Job, b.ID) }

// Faults counts faults by what they did to the build.
type Faults struct {
	Failed  int `json:"failed,omitempty"`
	Suspect int `json:"warning,omitempty"`
	Healed  int `json:"healed,omitempty"`
}

// Plus returns the sum of f and more.
func (f Faults) Plus(more Faults) Faults {
	return Faults{Failed: f.Failed + more.Failed, Suspect: f.Suspect + more.Suspect, Healed: f.Healed + more.Healed}
}

// Health is the worst of the faults.
func (f Faults) Health() Health {
	switch {
	case f.Failed > 0:
		return Failed
	case f.Suspect > 0:
		return Suspect
	case f.Healed > 0:
		return Healed
	}
	return OK
}

// FaultOf counts one finding. A note is no fault.
func FaultOf(f *inspect.Finding) Faults {
	switch {
	case f.Outcome == inspect.Healed:
		return Faults{Healed: 1}
	case f.Severity == inspect.Error:
		return Faults{Failed: 1}
	case f.Severity != inspect.Info:
		return Faults{Suspect: 1}
	}
	return Faults{}
}

// Total adds up the run's faults of all kinds.
func (r Run) Total() (all Faults) {
	for _, faults := range r.Faults {
		all = all.Plus(faults)
	}
	return all
}

// Who names the agent as well as the run can. It is empty for a report that predates runs.
func (r Run) Who() string { return cmp.Or(r.Agent, r.Machine, r.Source) }

// PassedOnRerun reports whether the command failed at first and succeeded in the end.
func (r Run) PassedOnRerun() bool { return r.Reruns > 0 && r.ExitCode != nil && *r.ExitCode == 0 }

// Ending gives "exit code 1" or "exit code 0 after 1 rerun", or "" where there was no command.
func (r Run) Ending() string {
	if r.ExitCode == nil {
		return ""
	}
	ending := "exit code " + strconv.Itoa(*r.ExitCode)
	if r.Reruns > 0 {
		ending += " after " + words.Count(r.Reruns, "rerun")
	}
	return ending
}
