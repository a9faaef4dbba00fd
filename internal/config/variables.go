package config

import (
	"regexp"
	"slices"
	"strings"
)

const prefix = "TLSMEDIC_"

// The variables that stand in for no flag.
const (
	// DisableVariable takes tlsmedic out of a pipeline without editing it.
	DisableVariable = prefix + "DISABLE"
	// TemplateVariable is set by the CI templates, whose users set inputs and not flags.
	TemplateVariable = prefix + "TEMPLATE"
	// KeyVariable may hold the key of credential fingerprints.
	KeyVariable = prefix + "FINGERPRINT_KEY"
)

// VariableOf returns the environment variable that stands in for a flag.
func VariableOf(flag string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// othersVariable matches the names that are not settings: what "env" saves of the user's values,
// an install script's version, and what Kubernetes sets in every pod for a Service named tlsmedic.
var othersVariable = regexp.MustCompile(`^` + prefix + `(SAVED_.*|VERSION|(.+_)?(SERVICE_(HOST|PORT.*)|PORT|PORT_\d+_.*))$`)

// A Stray is a variable that looks like one of tlsmedic's, and has no effect.
type Stray struct {
	Name string
	// Nearest is the variable that was probably meant, or "".
	Nearest string
}

// Strays returns those in environ that are not empty and stand for none of the flags.
func Strays(environ, flags []string, ignoreCase bool) []Stray {
	known := []string{DisableVariable, KeyVariable, TemplateVariable}
	for _, flag := range flags {
		known = append(known, VariableOf(flag))
	}
	var strays []Stray
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(name)
		switch {
		case !strings.HasPrefix(upper, prefix), value == "", othersVariable.MatchString(upper):
		case slices.Contains(known, name), ignoreCase && slices.Contains(known, upper):
		default:
			strays = append(strays, Stray{name, nearestVariable(upper, known)})
		}
	}
	return strays
}

func nearestVariable(name string, known []string) string {
	var bare []string
	for _, variable := range known {
		bare = append(bare, strings.TrimPrefix(variable, prefix))
	}
	if near := Nearest(strings.TrimPrefix(name, prefix), bare); near != "" {
		return prefix + near
	}
	return ""
}
