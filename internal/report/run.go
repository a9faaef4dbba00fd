package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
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

	// Account says why a command failed.
	Account inspect.Account `json:"account,omitzero"`
	// Seen and Tally are filled in by the collector.
	Seen
	Tally
}

// A Tally counts what went wrong in a run.
type Tally struct {
	Faults     map[inspect.Kind]Faults `json:"faults,omitempty"`
	FaultsSeen Seen                    `json:"faults_seen,omitzero"`
	// Dropped counts the downloads that clients left half-way.
	Dropped int `json:"dropped_downloads,omitempty"`
	// Visits are left out where the report has only this run, since its hosts say the same.
	Visits []Visit `json:"visits,omitempty"`
}

// asRun tallies a report that names no run, as those of the first release do not. Its ID is a hash of the hosts.
func (r Report) asRun() Run {
	hosts, _ := json.Marshal(r.Hosts) // What was read from JSON can be written as JSON.
	run := Run{ID: fmt.Sprintf("%.8x", sha256.Sum256(hosts)), Seen: r.Seen, Tally: Tally{Faults: map[inspect.Kind]Faults{}}}
	for _, h := range r.Hosts {
		run.Dropped += h.Dropped
		for _, f := range h.Findings {
			if faults := f.faults(); faults != (Faults{}) {
				run.Faults[f.Kind] = run.Faults[f.Kind].plus(faults)
				run.FaultsSeen.cover(f.Seen)
			}
		}
	}
	return run
}

// Remote returns a client's address if it is that of another machine, and else "".
func Remote(client string) string {
	if client == "" {
		return ""
	}
	if address, err := netip.ParseAddr(client); err != nil || address.IsLoopback() {
		return ""
	}
	return client
}

// A Build is the CI job that a run was part of.
type Build struct {
	// Service is "github", "azure-pipelines", "gitlab", "buildkite" or "jenkins".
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

// plus returns the sum of f and more.
func (f Faults) plus(more Faults) Faults {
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

// faultsOf counts one finding. A note is no fault.
func faultsOf(f *inspect.Finding) Faults { return faultsWith(f.Impact(), f.Occurrences()) }

func faultsWith(impact inspect.Impact, n int) Faults {
	return map[inspect.Impact]Faults{inspect.ImpactFailed: {Failed: n}, inspect.ImpactSuspect: {Suspect: n}, inspect.ImpactHealed: {Healed: n}}[impact]
}

// faults counts those of a finding that were not healed by the worst of them.
func (f Finding) faults() Faults {
	return faultsWith(inspect.Finding{Severity: f.Severity}.Impact(), f.Count-f.Healed).plus(Faults{Healed: f.Healed})
}

// Total adds up the faults of all kinds.
func (t Tally) Total() (all Faults) {
	for _, faults := range t.Faults {
		all = all.plus(faults)
	}
	return all
}

// Who names the agent as well as the run can. It is empty for a report that predates runs.
func (r Run) Who() string { return cmp.Or(r.Agent, r.Machine, r.Source) }

// direct reports whether the run is a daemon's, or stands for one of its clients, or only holds handshakes that nobody has claimed.
func (r Run) direct() bool { return r.ExitCode == nil && (r.Who() != "" || len(r.Faults) == 0) }

func (r Run) passed() bool { return r.ExitCode != nil && *r.ExitCode == 0 }
func (r Run) failed() bool { return r.ExitCode != nil && *r.ExitCode != 0 }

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
