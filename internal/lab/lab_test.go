package lab

import (
	"bytes"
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
			client := &http.Client{Transport: l.Direct(), Timeout: 2 * time.Second}
			if _, err := fetch(client, l.URL("files.test", "/")); err == nil || !strings.Contains(err.Error(), want) {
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
	resp, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
