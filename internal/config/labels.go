package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// LabelLimit is how many labels a run may have.
const LabelLimit = 20

// keyLimit is the length of the longest key, as in Kubernetes.
const keyLimit = 63

var (
	labelKey = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_./-]*$`)
	// nextLabel finds where another KEY=VALUE starts. Any other comma belongs to a value.
	nextLabel = regexp.MustCompile(`[,;\n]\s*([^\s,;=]+\s*=)`)
)

// IsLabelKey reports whether a label may have this key.
func IsLabelKey(key string) bool { return len(key) <= keyLimit && labelKey.MatchString(key) }

// Labels are the user's own words for a run, such as its pool or region.
type Labels map[string]string

// Add takes one value of --label: KEY=VALUE, or several between commas. A later value
// replaces an earlier one, and an empty one, as from an unset variable, removes it.
func (l *Labels) Add(typed string) error {
	if *l == nil {
		*l = Labels{}
	}
	inQuery := false
	for pair := range strings.SplitSeq(nextLabel.ReplaceAllString(typed, "\x00$1"), "\x00") {
		key, value, ok := strings.Cut(pair, "=")
		if inQuery {
			return errors.New("what follows the comma in a URL's query may be another label or more of the URL; give the URL a --label of its own, without its query")
		}
		inQuery = sanitize.HasQuery(value) && !strings.Contains(typed, pair+"\n") && !strings.Contains(typed, pair+", ")
		key, value = strings.TrimSpace(key), sanitize.Label(strings.TrimRight(value, ",; \t\r\n"))
		if !ok || !IsLabelKey(key) {
			return errors.New("write it like pool=westeurope, with a key of at most 63 letters, digits and _ . / -")
		}
		(*l)[key] = value
		if value == "" {
			delete(*l, key)
		}
	}
	if len(*l) > LabelLimit {
		return fmt.Errorf("give at most %d labels", LabelLimit)
	}
	return nil
}
