package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// unknownAgent stands for the reports that name none.
	unknownAgent = "unknown"
	// namedAgents is how many agents a sentence names.
	namedAgents = 5
)

// A Group adds up the runs of one agent, or those that have one label.
type Group struct {
	// Name is the agent, or the label as "key=value".
	Name string `json:"name"`
	// Commands counts the runs that had a command, and FailedCommands those of them whose exit code was not 0.
	Commands       int            `json:"commands"`
	FailedCommands int            `json:"failed_commands"`
	Faults         Faults         `json:"faults"`
	Kinds          []inspect.Kind `json:"kinds,omitempty"`
	FaultsSeen     Seen           `json:"faults_seen,omitzero"`
	Dropped        int            `json:"dropped_downloads,omitempty"`
}

func (g *Group) add(r Run) {
	if r.ExitCode != nil {
		g.Commands++
	}
	if r.failed() {
		g.FailedCommands++
	}
	g.Faults = g.Faults.plus(r.Total())
	g.Kinds = sortedSet(slices.AppendSeq(g.Kinds, maps.Keys(r.Faults)))
	g.FaultsSeen.cover(r.FaultsSeen)
	g.Dropped += r.Dropped
}

// groupRuns puts each run into the groups that namesOf gives it, and returns them with the worst first.
func groupRuns(runs []Run, namesOf func(Run) []string) []Group {
	groups := map[string]Group{}
	for _, r := range runs {
		for _, name := range namesOf(r) {
			g := groups[name]
			g.Name = name
			g.add(r)
			groups[name] = g
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Group) int {
		return cmp.Or(b.Faults.Failed-a.Faults.Failed, b.Faults.Suspect-a.Faults.Suspect, b.Faults.Healed-a.Faults.Healed,
			b.Dropped-a.Dropped, cmp.Compare(a.Name, b.Name))
	})
}

func agentOf(r Run) []string { return []string{cmp.Or(r.Who(), unknownAgent)} }

// LabelList gives the labels as "key=value", in order.
func (r Run) LabelList() (labels []string) {
	for key, value := range r.Labels {
		labels = append(labels, key+"="+value)
	}
	slices.Sort(labels)
	return labels
}
