package pac

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	weekdays = strings.Fields("SUN MON TUE WED THU FRI SAT")
	months   = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
)

// inZone applies a last argument "GMT", and returns the others.
func inZone(now time.Time, args []string) (time.Time, []string) {
	if last := len(args) - 1; last >= 0 && args[last] == "GMT" {
		return now.UTC(), args[:last]
	}
	return now, args
}

// between includes both ends. A range that ends before it starts wraps around.
func between(now, from, to int) bool {
	if from <= to {
		return from <= now && now <= to
	}
	return now >= from || now <= to
}

// halves returns the start and the end of a range. One argument is both.
func halves(args []string) (from, to []string, ok bool) {
	if len(args) == 1 {
		return args, args, true
	}
	return args[:len(args)/2], args[len(args)/2:], len(args) > 0 && len(args)%2 == 0 && len(args) <= 6
}

func weekdayRange(now time.Time, args []string) bool {
	if len(args) == 0 || len(args) > 2 {
		return false
	}
	from, to := slices.Index(weekdays, args[0]), slices.Index(weekdays, args[len(args)-1])
	return from >= 0 && to >= 0 && between(int(now.Weekday()), from, to)
}

// timeRange takes each end as an hour, with or without a minute and a second.
func timeRange(now time.Time, args []string) bool {
	from, to, ok := halves(args)
	var current, start, end int
	for i := 0; ok && i < len(from); i++ {
		a, errA := strconv.Atoi(from[i])
		b, errB := strconv.Atoi(to[i])
		ok = errA == nil && errB == nil
		current, start, end = current*60+[]int{now.Hour(), now.Minute(), now.Second()}[i], start*60+a, end*60+b
	}
	return ok && between(current, start, end)
}

// dateRange takes each end as any of a day, a month and a year. A lone date is a range of its own.
func dateRange(now time.Time, args []string) bool {
	if date, current, ok := dateOf(now, args); ok {
		return date == current
	}
	from, to, ok := halves(args)
	start, current, okFrom := dateOf(now, from)
	end, sameParts, okTo := dateOf(now, to)
	return ok && okFrom && okTo && current == sameParts && between(current, start, end)
}

// dateOf returns parts as the number YYYYMMDD with zeros for those that are missing, and the same parts of now.
func dateOf(now time.Time, parts []string) (date, current int, ok bool) {
	const day, month, year = 1, 100, 10000
	last := 0
	for _, part := range parts {
		value, err := strconv.Atoi(part)
		unit, today := day, now.Day()
		switch {
		case slices.Contains(months, part):
			value, unit, today = slices.Index(months, part)+1, month, int(now.Month())
		case err != nil:
			return 0, 0, false
		case value > 31:
			unit, today = year, now.Year()
		}
		if unit <= last {
			return 0, 0, false
		}
		date, current, last = date+value*unit, current+today*unit, unit
	}
	return date, current, len(parts) > 0
}
