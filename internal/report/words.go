package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// number groups thousands: "12,345".
func number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// count gives "1 host" or "2 hosts".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// breakdown gives "3 reset, 1 timeout", the most frequent first.
func breakdown[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b K) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	}) {
		parts = append(parts, number(counts[key])+" "+string(key))
	}
	return strings.Join(parts, ", ")
}

// join skips the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// firstOf gives "a" or "a +2".
func firstOf(list []string) string {
	if len(list) > 1 {
		return fmt.Sprintf("%s +%d", list[0], len(list)-1)
	}
	return strings.Join(list, "")
}

func stamp(t time.Time) string { return inUTC(t, "2006-01-02 15:04:05 UTC") }
func date(t time.Time) string  { return inUTC(t, time.DateOnly) }

func inUTC(t time.Time, layout string) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(layout)
}

// period names the day once where it can.
func (s Seen) period() string {
	switch {
	case stamp(s.First) == stamp(s.Last):
		return stamp(s.Last)
	case date(s.First) == date(s.Last):
		return inUTC(s.First, time.DateTime) + " to " + inUTC(s.Last, "15:04:05 UTC")
	}
	return inUTC(s.First, time.DateTime) + " to " + stamp(s.Last)
}

func duration(ms float64) string {
	switch {
	case ms == 0:
		return ""
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", ms/1000)
}
