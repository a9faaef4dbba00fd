package proxy

import (
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// bypassLife is how long a host is tunnelled after interception has failed a client.
	bypassLife = 5 * time.Minute
	// silentLimit is how many clients in a row must leave without a request before our CA is suspected.
	silentLimit = 3
)

// An attendance follows the clients of an intercepted target. Leaving without a
// request is all that wget shows of refusing our CA, but a client that trusts it
// does the same with a spare connection.
type attendance struct {
	present int
	silent  int  // clients that left without a request, with no other present
	asked   bool // some client has sent a request
}

// refusedBy deals with a client whose handshake with us failed. OpenSSL sends
// its refusal under keys that we no longer read with, so that looks like a bad MAC.
func (c *connection) refusedBy(symptom inspect.Symptom) inspect.Result {
	found := inspect.Finding{Kind: inspect.CANotTrusted, Severity: inspect.Error, Confidence: inspect.Confirmed}
	if c.ctx.Err() != nil { // It was we who hung up.
		return inspect.ResultReset
	}
	switch symptom.Cause {
	case inspect.CauseSilent:
		return inspect.ResultTimeout
	case inspect.CauseReset, inspect.CauseCut:
		return inspect.ResultReset
	case inspect.CauseBadMAC, inspect.CauseBadHeader:
		found.Evidence.Cause = inspect.CauseBadMAC
	default:
		found.Evidence.Cause, found.Evidence.Detail = inspect.CauseClientAlert, symptom.Detail
	}
	c.decrypter.bypass(c.target)
	c.report(found)
	return inspect.ResultClientRejected
}

func (r *route) arrive() {
	r.decrypter.attendance.update(r.target, bypassLife, func(a *attendance) { a.present++ })
}

func (r *route) noteAsking() {
	r.decrypter.attendance.update(r.target, bypassLife, func(a *attendance) { a.asked = true })
}

// depart counts a client out, and suspects our CA if too many have left silently.
func (r *route) depart(silently bool) {
	suspect := false
	r.decrypter.attendance.update(r.target, bypassLife, func(a *attendance) {
		if a.present = max(0, a.present-1); silently && a.present == 0 && !a.asked && r.ctx.Err() == nil {
			a.silent++
		}
		if suspect = a.silent == silentLimit; suspect {
			a.silent = 0
		}
	})
	if suspect {
		r.decrypter.bypass(r.target)
		r.report(inspect.Finding{
			Kind: inspect.CANotTrusted, Severity: inspect.Warning, Confidence: inspect.Probable,
			Evidence: inspect.Evidence{Cause: inspect.CauseNoRequest},
		})
	}
}
