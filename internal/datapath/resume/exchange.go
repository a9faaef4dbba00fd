package resume

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

const (
	// retryLimit is how many retries in a row may bring no new byte.
	retryLimit = 5
	// firstPause comes before the second retry in a row, and then doubles. The first follows at once.
	firstPause = 100 * time.Millisecond
	// outagePause takes its place while an origin that did answer takes no connection, as in a restart.
	outagePause = 4 * firstPause
)

// An exchange is one client request and the attempts to answer it.
type exchange struct {
	*Transport
	request *http.Request
	upload  *upload
	stream  bool

	attempt *attempt // nil between attempts
	sent    bool     // there has been one
	retries int      // since the last new byte
	faults  []fault
}

// repeatable reports whether the request may be sent again however far it got.
func (x *exchange) repeatable() bool {
	lost, _ := x.upload.state()
	return !x.ObserveOnly && situation{method: x.request.Method, reach: reachedWhole, stream: x.stream, bodyLost: lost}.obstacle() == ""
}

// patience is for waiting on a body of that length, or with -1 on anything else.
func (x *exchange) patience(length int64) patience {
	switch {
	case !x.repeatable():
		return endless
	case length < 0:
		return midRecord
	}
	return limited
}

// send starts an attempt and waits for the head of its reply.
func (x *exchange) send(req *http.Request, need upstream.Need, p patience) error {
	link, used, err := x.Lease.Acquire(req, need)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(req.Context())
	a := &attempt{link: link, used: used, cancel: cancel, timeout: x.StallTimeout}
	a.timer = time.AfterFunc(forever, a.check)
	x.attempt, x.sent = a, true

	req = req.WithContext(ctx)
	req.Body = x.upload.start()
	return a.send(req, p)
}

// forever keeps a new timer from firing before it is set.
const forever = 1<<63 - 1

func (x *exchange) endAttempt() {
	if a := x.attempt; a != nil {
		x.attempt = nil
		a.timer.Stop()
		a.cancel()
		if a.reply != nil {
			a.reply.Body.Close()
		}
		x.Lease.Release(a.link)
	}
}

// recover notes that the attempt failed with err, offset bytes into a body of
// total. It returns nil when it is time for the next one.
func (x *exchange) recover(err error, offset, total int64) error {
	if _, broken := x.upload.state(); broken || x.request.Context().Err() != nil {
		x.settle("", inspect.ObstacleClientLeft, "")
		return errGaveUp
	}
	var obstacle inspect.Obstacle
	pause := firstPause
	if x.attempt == nil {
		if obstacle = x.noteDialFault(err); x.sent {
			pause = outagePause
		}
	} else {
		obstacle = x.noteFault(err, offset, total)
	}
	if obstacle == "" {
		obstacle = x.pause(pause)
	}
	if obstacle != "" {
		if x.settle("", obstacle, ""); !x.sent {
			return err
		}
		return errGaveUp
	}
	return nil
}

// pause spends one retry of the budget.
func (x *exchange) pause(first time.Duration) inspect.Obstacle {
	if x.retries++; x.retries > retryLimit {
		return inspect.ObstacleNoProgress
	}
	if x.retries == 1 {
		return ""
	}
	pause := first << (x.retries - 2)
	select {
	case <-time.After(pause/2 + rand.N(pause)):
		return ""
	case <-x.request.Context().Done():
		return inspect.ObstacleClientLeft
	}
}

func (x *exchange) close() {
	x.endAttempt()
	x.upload.forget()
}
