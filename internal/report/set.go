package report

import (
	"maps"
	"slices"

	"github.com/tlsmedic/tlsmedic/internal/words"
)

// A set maps what identifies a thing to the words for it.
type set map[string]string

func findingSet(h Host) set {
	s := set{}
	for _, f := range h.Findings {
		id := words.Join(" at ", string(f.Kind), f.Evidence.Address) + " (" + string(f.Severity) + ")"
		s[id] = words.Join(": ", id, f.Summary)
	}
	return s
}

func credentialSet(h Host) set {
	s := set{}
	for _, c := range h.Credentials {
		s[c.ID()] = c.String()
	}
	return s
}

// less lists what is in s and not in other.
func (s set) less(other set, sign, subject string) (changes []change) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if _, ok := other[id]; !ok {
			changes = append(changes, change{sign, subject, s[id]})
		}
	}
	return changes
}

func compare(subject string, before, after set) []change {
	return append(before.less(after, "-", subject), after.less(before, "+", subject)...)
}

// compareSeen is for facts that a run may be unable to see, such as an address
// behind a parent proxy. Seeing none is no change.
func compareSeen(subject string, before, after []string) []change {
	setOf := func(values []string) set {
		s := set{}
		for _, v := range values {
			s[v] = v
		}
		delete(s, "")
		return s
	}
	if a, b := setOf(before), setOf(after); len(a) > 0 && len(b) > 0 {
		return compare(subject, a, b)
	}
	return nil
}
