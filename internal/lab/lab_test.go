package lab

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Every other test rests on this: the damage must break a client that has no proxy.
func TestDamageBreaksADirectClient(t *testing.T) {
	data := Bytes(1, 1<<20)
	for damage, want := range map[Damage]string{
		FlipDown:   "local error: tls: bad record MAC",
		LongRecord: "local error: tls: bad record MAC",
		BadLength:  "oversized record",
		BadVersion: "received record with version",
		Reset:      "connection reset",
		Cut:        "unexpected EOF",
		Stall:      "deadline exceeded",
	} {
		t.Run(want, func(t *testing.T) {
			if damage == Reset && runtime.GOOS == "windows" {
				t.Skip("Windows has other words for a reset, and Wine hides it")
			}
			t.Parallel()
			l := Start(t)
			origin := l.Site("files.test", &Origin{Handler: File(data), Link: Once(damage, 300<<10)})
			client := &http.Client{Transport: l.Direct(), Timeout: time.Minute}
			patience, giveUp := context.WithCancelCause(t.Context())
			defer giveUp(nil)
			first := make(chan error)
			go func() {
				_, err := fetchWith(patience, client, l.URL("files.test", "/"))
				first <- err
			}()
			if damage == Stall { // The client's time runs from the stall, so that it cannot end before that.
				Eventually(t, 1, origin.Link.Hits)
				time.AfterFunc(500*time.Millisecond, func() { giveUp(context.DeadlineExceeded) })
			}
			if err := <-first; err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("first download: %v", err)
			}
			if got, err := fetch(client, l.URL("files.test", "/")); err != nil || !bytes.Equal(got, data) || origin.Link.Hits() != 1 {
				t.Errorf("second download: %d bytes, %d hits, %v", len(got), origin.Link.Hits(), err)
			}
		})
	}
}

func TestDialNeverLeavesLoopback(t *testing.T) {
	l := Start(t)
	l.Site("files.test", &Origin{IP: "10.1.0.4"})
	if got, err := fetch(&http.Client{Transport: l.Direct()}, l.URL("files.test", "/")); string(got) != "hello" {
		t.Errorf("a mapped address: %q, %v", got, err)
	}
	if _, err := l.Dial(t.Context(), netip.MustParseAddrPort("127.0.0.9:443")); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("an address with no server: %v", err)
	}
}

func fetch(client *http.Client, url string) ([]byte, error) {
	return fetchWith(context.Background(), client, url)
}

func fetchWith(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
