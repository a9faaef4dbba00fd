// Package resume sends a request to its origin and heals what is safe to heal.
// The client gets the exact body of one version, or a prefix of it and an error.
// docs/healing.md has the rules, and rule.go the one function that applies them.
package resume

import (
	"errors"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A Transport is the http.RoundTripper of one client connection.
type Transport struct {
	Lease  *upstream.Lease
	Memory *Memory
	// StallTimeout is how long a reply that can be fetched again may be silent.
	StallTimeout time.Duration
	// ObserveOnly reports faults and heals none.
	ObserveOnly bool
	// Report receives each fault once its outcome is known. It has no target or text yet.
	Report func(inspect.Finding)
}

// A DialError is what a lease's dial returns when it has diagnosed its failure.
// It is reported with the rest, since a later attempt may yet heal it.
type DialError struct{ Finding inspect.Finding }

func (e *DialError) Error() string { return string(e.Finding.Kind) }

// errGaveUp says nothing more, because a finding does.
var errGaveUp = errors.New("the transfer failed and could not be healed")

// RoundTrip returns a reply whose Body is a [*Body], unless it switches protocols.
// If the request never had a link, the error is that of the lease's dial.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := &exchange{Transport: t, request: req, upload: newUpload(req, t.Memory), stream: streams(req.Header)}
	need := upstream.Own
	if logsInConnection(req) {
		t.Lease.KeepPrivate()
	} else if x.repeatable() {
		need = upstream.Any
	}

	for patience := x.patience(-1); ; need = upstream.New {
		err := x.send(req, need, patience)
		if err == nil && x.attempt.reply.StatusCode == http.StatusSwitchingProtocols {
			return x.upgrade(), nil
		}
		if err == nil {
			var body *Body
			if body, err = newBody(x); err == nil {
				x.settle(inspect.RemedyResend, "", "")
				return body.reply, nil
			}
		}
		if err = x.recover(err, 0, 0); err != nil {
			x.close()
			return nil, err
		}
	}
}
