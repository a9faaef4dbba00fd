package sanitize

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

type label string

type inner struct {
	Names []string
	When  time.Time
}

type outer struct {
	Inner   inner
	Label   label
	Pointer *inner
	Nil     *inner
	Counts  map[label]int
	Nested  map[string]inner
	None    map[string]int
}

func TestFieldsReachesEveryString(t *testing.T) {
	now := time.Now()
	build := func(s string) outer {
		return outer{
			Inner:   inner{Names: []string{s}, When: now},
			Label:   label(s),
			Pointer: &inner{Names: []string{"fine", s}},
			Counts:  map[label]int{label(s): 3},
			Nested:  map[string]inner{s: {Names: []string{s}}},
		}
	}
	got := build("a\n\x1b[2J##[b]")
	Fields(&got)
	if diff := cmp.Diff(build("a ?[2J# #[b]"), got); diff != "" {
		t.Error(diff)
	}
}
