package proxy

import (
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// restingLimit is how many goroutines wait for another job. Their stacks have
	// grown already, which is a twentieth of what a new connection costs.
	restingLimit = 48
	// stackLimit keeps the top of a panic's stack, where the cause is.
	stackLimit = 2 << 10
)

// spawn runs a job in the background. Shutdown waits for it, and its panic ends nothing else.
func (s *Server) spawn(job func()) {
	s.working.Add(1)
	select {
	case s.jobs <- job:
	default:
		go s.work(job)
	}
}

func (s *Server) work(job func()) {
	for ; job != nil; job = s.nextJob() {
		s.do(job)
	}
}

func (s *Server) do(job func()) {
	defer s.working.Add(-1)
	defer func() { s.notePanic(recover()) }()
	job()
}

// nextJob returns nil if the worker is not needed.
func (s *Server) nextJob() (job func()) {
	defer s.resting.Add(-1)
	if s.resting.Add(1) <= restingLimit {
		select {
		case job = <-s.jobs:
		case <-s.ctx.Done():
		}
	}
	return job
}

// notePanic reports a recovered value, unless it is nil or net/http's way to abort.
func (s *Server) notePanic(cause any) {
	if cause != nil && cause != any(http.ErrAbortHandler) {
		detail := sanitize.Error(fmt.Errorf("%v", cause)) + ": " + sanitize.Line(string(debug.Stack()), stackLimit)
		s.emit(inspect.Notice{Reason: "panic", Detail: detail})
	}
}
