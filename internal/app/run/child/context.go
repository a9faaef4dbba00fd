package child

import "context"

// Interruptible returns a context that a further request to stop also ends.
// It is for a wait between commands: no other method may be called until release has been.
func (s *Signals) Interruptible(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(parent)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			select {
			case sig := <-s.caught:
				s.note(sig)
				if asksToStop(sig) {
					cancel()
				}
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() {
		cancel()
		<-done
	}
}
