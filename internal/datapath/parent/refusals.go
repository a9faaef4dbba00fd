package parent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
)

const (
	// refusalLife outlasts the retries of a command.
	refusalLife = time.Minute
	// trialPatience is how long the first try of a login may hold up others. A parent refuses a login before it connects, and so soon.
	trialPatience = time.Second
)

// refusals keeps a login that has never worked from being sent for every connection, since a few wrong ones lock an account.
// It goes by target, since a parent may also answer a good login with 407 for a host that it forbids.
type refusals struct {
	// accepted is the method that last got through, or nil.
	accepted atomic.Pointer[method]
	byTarget *ttl.Map[string, *Error]
	// trials has, for each target, a channel that closes when the first try has ended.
	trials *ttl.Map[string, chan struct{}]
}

func newRefusals() *refusals {
	return &refusals{byTarget: ttl.New[string, *Error](), trials: ttl.New[string, chan struct{}]()}
}

func (r *refusals) note(target string, err error) {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Cause == inspect.CauseParentBadLogin {
		r.byTarget.Put(target, refusal, refusalLife)
	}
}

// standing returns the refusal that another try for target would get, or nil.
func (r *refusals) standing(target string) *Error {
	if refusal, ok := r.byTarget.Get(target); ok && r.accepted.Load() == nil {
		return refusal
	}
	return nil
}

// awaitTrial lets the first of a burst of tries for target go ahead, and has the others wait for what it finds out.
// The caller must call done when its own try has ended.
func (r *refusals) awaitTrial(ctx context.Context, target string) (done func()) {
	if r.accepted.Load() != nil {
		return func() {}
	}
	own := make(chan struct{})
	first := own
	r.trials.Update(target, refusalLife, func(trial *chan struct{}) {
		if *trial == nil {
			*trial = own
		}
		first = *trial
	})
	if first != own {
		select {
		case <-first:
		case <-ctx.Done():
		case <-time.After(trialPatience):
		}
	}
	return func() { close(own) }
}

// barsBasic reports whether a login has worked that does not show the password, which then never goes in the clear.
func (r *refusals) barsBasic() bool {
	accepted := r.accepted.Load()
	return accepted != nil && *accepted != byBasic
}
