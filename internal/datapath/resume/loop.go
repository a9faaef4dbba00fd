package resume

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
)

// persist is the one retry loop. It calls try until that stands where the client does, and returns nil, or
// until the policy gives up. Cause is what has ended the attempt before, or nil if there was none.
func (x *exchange) persist(cause error, try func() error) *surrender {
	for {
		if cause != nil {
			if gaveUp := x.pauseAfter(cause); gaveUp != nil {
				return gaveUp
			}
		}
		if cause = try(); cause == nil {
			return nil
		}
	}
}

// A surrender is why a transfer was given up.
type surrender struct {
	obstacle inspect.Obstacle
	// status is that of the origin's last reply, if that is why.
	status int
	cause  error
}

// pauseAfter ends the attempt that has failed with cause. It returns nil when it is time for the next.
func (x *exchange) pauseAfter(cause error) *surrender {
	if _, broken := x.upload.state(); broken || x.ctx.Err() != nil {
		return &surrender{obstacle: inspect.ObstacleClientLeft}
	}
	f, gaveUp := failure{place: nowhere}, &surrender{cause: cause}
	refusal, refused := errors.AsType[*mismatch](cause)
	switch {
	case refused:
		x.endAttempt()
		if gaveUp.status, f.retryAfter = refusal.status, refusal.retryAfter; !refusal.passing {
			gaveUp.obstacle = refusal.obstacle
		}
	case x.attempt != nil:
		f.place, gaveUp.obstacle = x.noteFault(cause)
	default:
		f.outage, gaveUp.obstacle = x.sent, x.noteDialFault(cause)
	}
	if gaveUp.obstacle != "" {
		return gaveUp
	}

	now := time.Now()
	f.damaged = x.budget().showsDamage(now, false)
	pause, obstacle := x.retries.next(now, f)
	if reachesOrigin := refused || f.place != nowhere; obstacle == "" && reachesOrigin && !x.retries.damaged && x.retries.fruitless > 1 && f.retryAfter == 0 && !x.payForRetry(now) {
		obstacle = inspect.ObstacleNoProgress
	}
	switch {
	case obstacle != "" && refused:
		gaveUp.obstacle = refusal.obstacle
	case obstacle != "":
		gaveUp.obstacle = obstacle
	case pause > 0 && !sleep(x.ctx, jittered(pause)):
		gaveUp.obstacle = inspect.ObstacleClientLeft
	default:
		return nil
	}
	return gaveUp
}

func (x *exchange) budget() *hostBudget {
	var budget *hostBudget
	x.healer.budgets.Update(x.route.Target, damageMemory, func(known **hostBudget) {
		if *known == nil {
			*known = new(hostBudget)
		}
		budget = *known
	})
	return budget
}

func (x *exchange) payForRetry(now time.Time) bool {
	paid := x.budget().take(now)
	if paid {
		x.paid++
	}
	return paid
}

// progress notes a new byte. Lasting says that the next try need not carry it again.
func (x *exchange) progress(lasting bool) {
	x.retries.progress(lasting)
	if x.paid > 0 {
		x.budget().giveBack(x.paid)
		x.paid = 0
	}
}

// fail reports the open faults as not healed, and returns the client's error. It returns nil for nil.
func (x *exchange) fail(s *surrender) error {
	if s == nil {
		return nil
	}
	x.settle(s.obstacle, s.status)
	_, unreachable := errors.AsType[*probe.Failure](s.cause)
	switch {
	case !x.sent && s.cause != nil:
		return s.cause
	case s.obstacle == inspect.ObstacleNeedsTunnel && x.wantsHTTP1:
		return errors.Join(ErrNeedsTunnel, ErrHTTP1Required)
	case s.obstacle == inspect.ObstacleNeedsTunnel:
		return ErrNeedsTunnel
	case unreachable:
		return ErrUnreachable
	}
	return errGaveUp
}

// A mismatch is a reply that cannot carry the transfer on.
type mismatch struct {
	obstacle inspect.Obstacle
	// status is the reply's, for ObstacleStatus.
	status int
	// passing says that the origin may answer properly in a moment, and retryAfter when, if it has said so.
	passing    bool
	retryAfter time.Duration
}

func (m *mismatch) Error() string { return string(m.obstacle) }

// wrongStatus returns the mismatch of a reply whose status is not the one that was wanted.
func wrongStatus(reply *http.Response) *mismatch {
	return &mismatch{inspect.ObstacleStatus, reply.StatusCode, busy(reply.StatusCode), retryAfter(reply.Header, time.Now())}
}

func busy(status int) bool { return status == http.StatusTooManyRequests || status/100 == 5 }

// retryAfter reads seconds or a date (RFC 9110, section 10.2.3). A date goes by the origin's own clock.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	when, _ := http.ParseTime(value) // What cannot be read lies in the past.
	return max(0, when.Sub(now))
}

// sleep reports whether ctx has lasted so long.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
