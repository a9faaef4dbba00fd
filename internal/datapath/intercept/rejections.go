package intercept

import (
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
)

// silentLimit is how many clients in a row must leave without a request before our CA is suspected.
const silentLimit = 3

// A program is the clients of a target that come from one machine with one TLS stack.
type program struct {
	target  inspect.Target
	address netip.Addr
	stack   uint64
}

// caRejections follows whether a program accepts our CA. Leaving without a request is all
// that wget shows of refusing it, but a client that trusts it does the same with a spare connection.
type caRejections struct {
	present int
	silent  int  // clients that left without a request, with no other present
	asked   bool // some client has sent a request
	// refusedAt is when one last refused it.
	refusedAt time.Time
}

func (p *Policy) refusesCA(program program) bool {
	r, _ := p.rejections.Get(program)
	return time.Since(r.refusedAt) < bypassLife
}

func (c *Client) update(edit func(*caRejections)) {
	c.policy.rejections.Update(c.program, bypassLife, edit)
}

// refusedBy deals with a client whose handshake with us failed. OpenSSL sends
// its refusal under keys that we no longer read with, so that looks like a bad MAC.
func (c *Client) refusedBy(symptom inspect.Symptom) inspect.Result {
	found := inspect.Fault{Kind: inspect.CANotTrusted}
	switch symptom.Cause {
	case inspect.CauseSilent:
		return inspect.ResultTimeout
	case inspect.CauseReset, inspect.CauseCut:
		return inspect.ResultReset
	case inspect.CauseBadMAC, inspect.CauseBadHeader:
		found.Evidence.Cause = inspect.CauseBadMAC
	default:
		found.Evidence.Cause, found.Evidence.Alert, found.Evidence.Detail = inspect.CauseClientAlert, symptom.Alert, symptom.Detail
	}
	c.noteRefusal(found)
	return inspect.ResultClientRejected
}

func (c *Client) noteRefusal(found inspect.Fault) {
	c.update(func(r *caRejections) { r.refusedAt, r.silent = time.Now(), 0 })
	c.policy.config.Diagnoser.Report(c.Path, found)
}

func (c *Client) arrive() { c.update(func(r *caRejections) { r.present++ }) }

// Asked notes the client's first request, which shows that it accepts our CA.
func (c *Client) Asked() { c.update(func(r *caRejections) { r.asked = true }) }

// Ended notes that the connection is closed. Unused says that the client closed it, and had sent nothing.
func (c *Client) Ended(unused bool) { c.depart(unused && time.Since(c.began) < steer.Silence) }

func (c *Client) depart(silently bool) {
	suspect := false
	c.update(func(r *caRejections) {
		r.present = max(0, r.present-1)
		if silently && r.present == 0 && !r.asked {
			r.silent++
		}
		suspect = r.silent >= silentLimit
	})
	if suspect {
		c.noteRefusal(inspect.Fault{
			Kind: inspect.CANotTrusted, Fate: inspect.Unknown, Inferred: true,
			Evidence: inspect.Evidence{Cause: inspect.CauseNoRequest},
		})
	}
}
