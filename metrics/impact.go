package metrics

import "github.com/tlsmedic/tlsmedic/inspect"

// An impact is what a fault did to the client. Severity alone cannot say,
// since a healed fault and a mere suspicion are both warnings.
type impact int

const (
	failed   impact = iota // the client failed
	healed                 // it would have, and was spared
	suspect                // something is amiss, and the client may not have noticed
	harmless               // the client was content, as with a private CA that it trusts
	impactCount
)

func (i impact) String() string {
	return [impactCount]string{"failed", "healed", "suspect", "harmless"}[i]
}

func impactOf(f *inspect.Finding) impact {
	switch {
	case f.Outcome == inspect.Healed:
		return healed
	case f.Severity == inspect.Error:
		return failed
	case f.Severity == inspect.Info:
		return harmless
	default:
		return suspect
	}
}
