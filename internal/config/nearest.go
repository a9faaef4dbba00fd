package config

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that typed is a slip or a start of, or "". Case does not count.
func Nearest(typed string, names []string) string {
	typed = strings.ToLower(typed)
	// Two slips are allowed, a swap among them, and more in a long word. In a short one, two would reach any name.
	allowed := min(max(2, len(typed)/4), len(typed)-2)
	nearest := ""
	for _, name := range names {
		if len(typed) > 1 && strings.HasPrefix(strings.ToLower(name), typed) && nearest == "" {
			nearest = name
		}
	}
	if nearest != "" {
		allowed = min(allowed, 1)
	}
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(name)); distance <= allowed {
			nearest, allowed = name, distance-1
		}
	}
	return nearest
}
