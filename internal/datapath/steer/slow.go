package steer

import (
	"context"
	"sync"
	"time"
)

// slowConnects holds the look-ups and TCP handshakes that are under way, of which those that have outlasted [Silence] are slow.
// A client that gives up on one shows no sign of that, since it is not read from yet.
type slowConnects struct {
	mu      sync.Mutex
	running map[*Handshake]runningConnect
}

type runningConnect struct {
	began  time.Time
	cancel context.CancelFunc
}

// GiveUp is for a caller whose clients have finished. It fails the slow
// connects now, so that their findings come at once, and count as pending till then.
func (s *Steerer) GiveUp() {
	s.slow.mu.Lock()
	defer s.slow.mu.Unlock()
	for h, connect := range s.slow.running {
		if s.config.Now().Sub(connect.began) < Silence {
			continue
		}
		if h.reported == nil {
			h.reported = s.config.Diagnoser.Expect()
		}
		connect.cancel()
	}
}

// watch returns a context that GiveUp can end once the connect is slow. The caller must call done.
func (s *slowConnects) watch(ctx context.Context, h *Handshake, began time.Time) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[h] = runningConnect{began, cancel}
	return ctx, func() {
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, h)
	}
}
