// Package words writes numbers, times and lists as reports show them.
package words

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// lineLimit is above any line that is made of clean fields.
const lineLimit = 4096

// Clean sanitizes a line once more, since clean fields can join into something that a CI runner obeys.
func Clean(s string) string { return sanitize.Line(s, lineLimit) }

// Number groups thousands: "12,345".
func Number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count gives "1 host" or "2 hosts".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Breakdown gives "3 reset, 1 timeout", the most frequent first.
func Breakdown[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range slices.SortedFunc(maps.Keys(counts), func(a, b K) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	}) {
		parts = append(parts, Number(counts[key])+" "+string(key))
	}
	return strings.Join(parts, ", ")
}

// Join skips the parts that are empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// FirstOf gives "a" or "a +2".
func FirstOf(list []string) string {
	if len(list) > 1 {
		return fmt.Sprintf("%s +%d", list[0], len(list)-1)
	}
	return strings.Join(list, "")
}

// List gives "a, b and c", or past limit "a, b and 3 more".
func List(names []string, limit int) string {
	switch last := len(names) - 1; {
	case last < 1:
		return strings.Join(names, "")
	case last < limit:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names[:limit], ", ") + " and " + Number(len(names)-limit) + " more"
}

// Stamp gives the date and time in UTC, or "" for the zero time.
func Stamp(t time.Time) string { return inUTC(t, "2006-01-02 15:04:05 UTC") }

// Date gives the day in UTC, or "" for the zero time.
func Date(t time.Time) string { return inUTC(t, time.DateOnly) }

func inUTC(t time.Time, layout string) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(layout)
}

// Duration gives milliseconds in the unit that fits, or "" for none.
func Duration(ms float64) string {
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

// Bytes returns a size as people read it, such as "512 B" or "3.0 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return strconv.FormatInt(n, 10) + " B"
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1023.95 { // which would be rounded to 1024.0
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// Span gives whole milliseconds, or seconds.
func Span(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
