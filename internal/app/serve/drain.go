package serve

import (
	"context"
	"os"
	"syscall"

	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/proxy"
)

// drain lets open connections finish, until the timeout or a second signal.
func (s Service) drain(server *proxy.Server, signals <-chan os.Signal) {
	s.Log.Info("draining; a second signal stops at once", zap.Int("connections", server.Connections()), zap.Duration("timeout", s.DrainTimeout))
	ctx, cancel := context.WithTimeout(context.Background(), s.DrainTimeout)
	defer cancel()
	go func() {
		awaitSecondSignal(ctx, signals)
		cancel()
	}()
	if server.Shutdown(ctx) != nil {
		s.Log.Warn("stopped, and cut the connections that were still open")
		return
	}
	s.Log.Info("stopped")
}

// awaitSecondSignal passes over SIGHUP, which a terminal that closes and its shell may both send.
func awaitSecondSignal(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case sig := <-signals:
			if sig != syscall.SIGHUP {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
