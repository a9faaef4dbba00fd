package child

import (
	"context"
	"os"
	"os/signal"
	"time"
)

// Signals catches the signals that would end this process, so that they reach
// the command and this process lives to write its reports.
type Signals struct {
	caught chan os.Signal
	// stop is the first signal that asked this process to end.
	stop os.Signal
	// sweep is how long a signal may take to reach the other processes too. Zero means the default.
	sweep time.Duration
}

// signalBacklog holds a burst of signals while one is being passed on.
const signalBacklog = 16

// Catch starts catching signals. The caller calls Release.
func Catch() *Signals {
	s := &Signals{caught: make(chan os.Signal, signalBacklog)}
	for _, sig := range caughtSignals() {
		// What nohup or a shell's "&" made this process ignore, the command must inherit as ignored.
		if !signal.Ignored(sig) {
			signal.Notify(s.caught, sig)
		}
	}
	return s
}

// Release gives signals their usual effect again.
func (s *Signals) Release() { signal.Stop(s.caught) }

// Pending returns the signal that has asked this process to end, or nil. It must not be called during Run.
func (s *Signals) Pending() os.Signal {
	for len(s.caught) > 0 {
		s.note(<-s.caught)
	}
	return s.stop
}

func (s *Signals) note(sig os.Signal) {
	if s.stop == nil && asksToStop(sig) {
		s.stop = sig
	}
}

// relay passes signals on to process until it has ended.
func (s *Signals) relay(process *os.Process, ended <-chan struct{}) {
	command := newSignaller(s.sweep)
	defer command.close()
	for {
		select {
		case sig := <-s.caught:
			s.note(sig)
			command.pass(sig, process, ended)
		case <-ended:
			return
		}
	}
}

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
