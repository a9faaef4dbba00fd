package steer

import (
	"context"
	"sync"
	"time"
)

// slowConnects holds the look-ups and TCP handshakes that have outlasted [Silence].
// A client that gives up on one shows no sign of that, since it is not read from yet.
type slowConnects struct {
	mu      sync.Mutex
	cancels map[*Handshake]context.CancelFunc
}

// GiveUp is for a caller whose clients have finished. It fails the slow
// connects now, so that their findings come at once, and count as pending till then.
func (s *Steerer) GiveUp() {
	s.slow.mu.Lock()
	defer s.slow.mu.Unlock()
	for h, cancel := range s.slow.cancels {
		if h.reported == nil {
			h.reported = s.config.Diagnoser.Expect()
		}
		cancel()
	}
}

// watch returns a context that GiveUp can end once the connect is slow. The caller must call done.
func (s *slowConnects) watch(ctx context.Context, h *Handshake) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(Silence, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			s.cancels[h] = cancel
		}
	})
	return ctx, func() {
		cancel()
		if !timer.Stop() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.cancels, h)
		}
	}
}
