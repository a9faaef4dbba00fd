package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

const (
	// fleetRows bounds each table of faults, labels or runs. The JSON report has them all.
	fleetRows = 50
	// fewAgents have a row each. More are grouped by their labels.
	fewAgents = 20
	// fewValues is how many a label may have and still group agents, and namedInGroup how many agents a group names.
	fewValues    = 8
	namedInGroup = 200
)

// fleetTables says whom each fault fell on, and which agents, labels and runs had faults, if the report covers several runs.
func fleetTables(r report.Report) (tables []table) {
	if len(r.ByFault) > 0 {
		tables = append(tables, faultTable(r.ByFault))
	}
	if len(r.ByAgent) > fewAgents {
		tables = append(tables, agentGroupTable(r))
	} else if len(r.ByAgent) > 1 {
		tables = append(tables, groupTable("Agent", r.ByAgent))
	}
	if len(r.ByLabel) > 0 {
		tables = append(tables, groupTable("Label", r.ByLabel))
	}
	if len(r.Direct) > 0 {
		tables = append(tables, groupTable("Direct client", r.Direct))
	}
	if runs := runTable(r.Runs); len(runs.Rows) > 0 && len(r.Runs) > 1 {
		tables = append(tables, runs)
	}
	return tables
}

func faultTable(spreads []report.Spread) table {
	t := table{Title: "Who is hit", Columns: []string{"Health", "Fault", "Hit", "Still failing", "Spared", "Set apart by", "Since"}}
	for _, s := range spreads[:min(len(spreads), fleetRows)] {
		name := string(s.Kind) + " on " + s.Name()
		t.Rows = append(t.Rows, tableRow{ID: identity("fault", name), Health: s.Faults.Health(), Cells: []string{
			name, words.Count(len(s.Hit), "agent"), words.Number(len(s.Failing)), words.Number(len(s.Spared)), s.Label, words.Stamp(s.First),
		}})
	}
	if more := len(spreads) - fleetRows; more > 0 {
		t.Rest = "And " + words.Number(more) + " more."
	}
	return t
}

func groupTable(noun string, groups []report.Group) table {
	t := table{Title: noun + "s", Columns: []string{"Health", noun, "Runs", "Faults", "Kinds", "Since"}}
	for _, g := range groups[:min(len(groups), fleetRows)] {
		runs := ""
		if g.Commands > 0 {
			runs = words.Number(g.Commands)
		}
		if g.FailedCommands > 0 {
			runs += " (" + words.Number(g.FailedCommands) + " failed)"
		}
		t.Rows = append(t.Rows, tableRow{ID: identity(noun, g.Name), Health: g.Faults.Health(), Cells: []string{
			g.Name, runs, faultCounts(g.Faults, g.Dropped), kindList(g.Kinds), words.Stamp(g.FaultsSeen.First),
		}})
	}
	if rest := groups[min(len(groups), fleetRows):]; len(rest) > 0 {
		failed := slices.DeleteFunc(slices.Clone(rest), func(g report.Group) bool { return g.Faults.Failed == 0 })
		t.Rest = "And " + words.Join(", ", words.Number(len(rest))+" more", counted(len(failed), "of them failed")) + "."
	}
	return t
}

// agentGroupTable has a row for the agents that share their labels and their health, so that none is left out.
func agentGroupTable(r report.Report) table {
	type key struct {
		health report.Health
		labels string
	}
	labels, groups := groupingLabels(r.Runs), map[key][]string{}
	for _, agent := range r.ByAgent {
		k := key{agent.Faults.Health(), cmp.Or(labels[agent.Name], "no label")}
		groups[k] = append(groups[k], agent.Name)
	}
	t := table{Title: "Agents", Columns: []string{"Health", "Group", "Agents", "Names"}}
	for _, k := range slices.SortedFunc(maps.Keys(groups), func(a, b key) int { return cmp.Or(a.health.Order()-b.health.Order(), cmp.Compare(a.labels, b.labels)) }) {
		slices.SortFunc(groups[k], func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
		t.Rows = append(t.Rows, tableRow{ID: identity("group", string(k.health)+k.labels), Health: k.health, Cells: []string{
			k.labels, words.Number(len(groups[k])), words.List(groups[k], namedInGroup),
		}})
	}
	return t
}

// groupingLabels returns, for each agent, those labels of its latest run whose keys have few values.
func groupingLabels(runs []report.Run) map[string]string {
	values := map[string]map[string]bool{}
	for _, run := range runs {
		for key, value := range run.Labels {
			if values[key] == nil {
				values[key] = map[string]bool{}
			}
			values[key][value] = true
		}
	}
	labels := map[string]string{}
	for _, run := range runs {
		labels[run.Who()] = strings.Join(slices.DeleteFunc(run.LabelList(), func(label string) bool {
			key, _, _ := strings.Cut(label, "=")
			return len(values[key]) > fewValues
		}), " ")
	}
	return labels
}

// runTable lists the commands that met a fault, the latest first.
func runTable(runs []report.Run) table {
	t := table{Title: "Runs with faults", Columns: []string{"Health", "Build", "Agent", "Ending", "Faults", "When", "What"}}
	more := 0
	for _, run := range slices.Backward(runs) {
		switch {
		case run.ExitCode == nil || len(run.Faults) == 0:
		case len(t.Rows) == fleetRows:
			more++
		default:
			t.Rows = append(t.Rows, tableRow{ID: identity("run", run.ID), Health: run.Total().Health(), URL: buildLink(run), Cells: []string{
				cmp.Or(run.Build.String(), "no build"), run.Who(), run.Ending(), faultCounts(run.Total(), run.Dropped), words.Stamp(run.FaultsSeen.Last), faultsOf(run),
			}})
		}
	}
	if more > 0 {
		t.Rest = "And " + words.Number(more) + " before these."
	}
	return t
}

func faultsOf(run report.Run) string {
	var names []string
	for _, v := range run.Visits {
		for _, kind := range slices.Sorted(maps.Keys(v.Faults)) {
			names = append(names, string(kind)+" on "+v.Name())
		}
	}
	return words.List(names, 2)
}
