package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// A Spread says whom one kind of fault on one host has fallen on.
type Spread struct {
	Kind inspect.Kind `json:"kind"`
	inspect.Target
	Faults Faults `json:"faults"`
	Seen
	// Hit are the agents that met it, and Failing those of them that it has failed and that have not got through since.
	Hit     []string `json:"hit"`
	Failing []string `json:"still_failing,omitempty"`
	// Spared are those that went to the host and did not meet it.
	Spared []string `json:"spared,omitempty"`
	// Label is one that every run which met it has, and no run that was spared.
	Label string `json:"label,omitempty"`
}

// spreadsOf has the worst first.
func spreadsOf(runs []Run, courses map[inspect.Target]map[party]Course) (all []Spread) {
	type visitor struct {
		run   *Run
		visit *Visit
	}
	visits := map[inspect.Target][]visitor{}
	for i := range runs {
		for j, v := range runs[i].Visits {
			visits[v.Target] = append(visits[v.Target], visitor{&runs[i], &runs[i].Visits[j]})
		}
	}
	for target, list := range visits {
		kinds := map[inspect.Kind]bool{}
		for _, v := range list {
			for kind := range v.visit.Faults {
				kinds[kind] = true
			}
		}
		for kind := range kinds {
			s := Spread{Kind: kind, Target: target}
			var hit, spared []*Run
			for _, v := range list {
				faults, met := v.visit.Faults[kind]
				if !met {
					spared = append(spared, v.run)
					continue
				}
				hit, s.Faults = append(hit, v.run), s.Faults.plus(faults)
				if s.cover(v.visit.FaultsSeen); faults.Failed > 0 && courses[target][v.run.party()].recovered().IsZero() {
					s.Failing = append(s.Failing, agentOf(*v.run)...)
				}
			}
			s.Hit, s.Failing, s.Label = agentsOf(hit), sortedSet(s.Failing), setsApart(hit, spared)
			s.Spared = slices.DeleteFunc(agentsOf(spared), func(agent string) bool { _, met := slices.BinarySearch(s.Hit, agent); return met })
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b Spread) int {
		return cmp.Or(len(b.Failing)-len(a.Failing), a.Faults.Health().Order()-b.Faults.Health().Order(), len(b.Hit)-len(a.Hit),
			cmp.Compare(a.Host, b.Host), a.Port-b.Port, cmp.Compare(a.Kind, b.Kind))
	})
	return all
}

func agentsOf(runs []*Run) (agents []string) {
	for _, run := range runs {
		agents = append(agents, agentOf(*run)...)
	}
	return sortedSet(agents)
}

// sortedSet sorts names in place, and returns each once.
func sortedSet[T cmp.Ordered](names []T) []T {
	slices.Sort(names)
	return slices.Compact(names)
}

// setsApart returns a label that all the runs which were hit have, or "". Some other run must
// have gone there, and none of those may have it, unless as a later try of one that was hit.
func setsApart(hit, spared []*Run) string {
	struck := map[party]bool{}
	for _, run := range hit {
		struck[run.party()] = true
	}
	spared = slices.DeleteFunc(slices.Clone(spared), func(run *Run) bool { return struck[run.party()] })
	for _, key := range slices.Sorted(maps.Keys(hit[0].Labels)) {
		has := func(run *Run) bool { return run.Labels[key] == hit[0].Labels[key] }
		if len(spared) > 0 && !slices.ContainsFunc(spared, has) && !slices.ContainsFunc(hit, func(run *Run) bool { return !has(run) }) {
			return key + "=" + hit[0].Labels[key]
		}
	}
	return ""
}

// agentPatterns finds the kinds of fault that struck again and again, and spared a good part of the agents that went to those hosts.
func agentPatterns(spreads []Spread) (patterns []Pattern) {
	byKind := map[inspect.Kind]Spread{}
	for _, s := range spreads {
		all, known := byKind[s.Kind]
		if all.Hit, all.Spared, all.Faults = append(all.Hit, s.Hit...), append(all.Spared, s.Spared...), all.Faults.plus(s.Faults); !known {
			all.Label = s.Label
		} else if all.Label != s.Label {
			all.Label = ""
		}
		byKind[s.Kind] = all
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		all := byKind[kind]
		went := len(sortedSet(slices.Concat(all.Hit, all.Spared)))
		hit := sortedSet(all.Hit)
		tooFew := went < 3 || all.Faults.Failed+all.Faults.Suspect+all.Faults.Healed < 2
		if tooFew || 4*len(hit) > 3*went || slices.Contains(hit, unknownAgent) {
			continue
		}
		p := Pattern{Kind: kind, Severity: inspect.Warning, Agents: hit}
		if all.Faults.Failed > 0 {
			p.Severity = inspect.Error
		}
		p.Summary = fmt.Sprintf("%s was seen only on %d of %s that went there: %s.", kind, len(hit), words.Count(went, "agent"), words.List(hit, namedAgents))
		if all.Label != "" {
			p.Summary += " No other agent has the label " + all.Label + "."
		}
		patterns = append(patterns, p)
	}
	return patterns
}
