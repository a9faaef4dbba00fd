package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// probeTimeout is long for loopback, since a busy node must not fail its probe.
	probeTimeout = 5 * time.Second
	// probePause is the wait between probes.
	probePause = 50 * time.Millisecond
)

// Ready returns nil if the service with this admin listener is ready, or becomes so within wait.
func Ready(ctx context.Context, admin netip.AddrPort, wait time.Duration) error {
	for deadline := time.Now().Add(wait); ; time.Sleep(probePause) {
		err := probe(ctx, Reachable(admin))
		if err == nil || !time.Now().Before(deadline) || ctx.Err() != nil {
			return err
		}
	}
}

func probe(ctx context.Context, admin netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+admin.String()+"/readyz", nil)
	if err != nil {
		return err
	}
	// A bare transport uses no proxy and follows no redirect.
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return fmt.Errorf(`no answer from %s: %s; start "tlsmedic serve", or give --admin its admin address`, admin, sanitize.Error(err))
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusServiceUnavailable:
		return fmt.Errorf("%s is not ready: it is shutting down", admin)
	}
	return fmt.Errorf("%s answered with status %d; give --admin the address of tlsmedic's admin listener", admin, resp.StatusCode)
}
