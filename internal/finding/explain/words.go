package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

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

// progress says how far a transfer had got, to follow a word: " at 3.0 of 8.0 MiB", or "".
func progress(offset, total int64) string {
	switch {
	case offset <= 0:
		return ""
	case total < offset:
		return " after " + Bytes(offset)
	}
	done, whole := Bytes(offset), Bytes(total)
	if number, unit, _ := strings.Cut(done, " "); strings.HasSuffix(whole, " "+unit) {
		done = number
	}
	return " at " + done + " of " + whole
}

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// moment has minutes as well as the date, since a clock may be wrong by hours.
func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

func quote(s string) string { return `"` + s + `"` }

// a puts the indefinite article before a product's name.
func a(title string) string {
	if strings.ContainsAny(title[:1], "AEIOU") {
		return "an " + title
	}
	return "a " + title
}

// capital starts a sentence with words of our own. Names keep their case.
func capital(words string) string { return strings.ToUpper(words[:1]) + words[1:] }

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

// when returns text if the condition holds, else "".
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// some lists the first two of total items: "a", "a and b", "a, b and 7 more".
func (s writer) some(items []string, total int) string {
	total = max(total, len(items))
	switch {
	case len(items) == 0:
		return ""
	case total == 1:
		return s.name(items[0])
	case len(items) == 1:
		return fmt.Sprintf("%s and %d more", s.name(items[0]), total-1)
	case total == 2:
		return s.name(items[0]) + " and " + s.name(items[1])
	}
	return fmt.Sprintf("%s, %s and %d more", s.name(items[0]), s.name(items[1]), total-2)
}
