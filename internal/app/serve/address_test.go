package serve

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestParseAddress(t *testing.T) {
	for typed, want := range map[string]string{
		"127.0.0.2:1":            "127.0.0.2:1",
		"3128":                   "127.0.0.1:3128",
		":3128":                  "0.0.0.0:3128",
		"*:3128":                 "0.0.0.0:3128",
		"0.0.0.0":                "0.0.0.0:8899",
		"::1":                    "[::1]:8899",
		"[::1]:0":                "[::1]:0",
		"http://LocalHost:3128/": "127.0.0.1:3128",
		"":                       "invalid AddrPort",
		"proxy.test:3128":        "invalid AddrPort",
		"127.0.0.1:70000":        "invalid AddrPort",
	} {
		got, err := ParseAddress(typed, netip.MustParseAddrPort(DefaultListen))
		if got.String() != want || got.IsValid() != (err == nil) {
			t.Errorf("ParseAddress(%q) = %v, %v", typed, got, err)
		}
	}
}

// An address that was read reads the same once it is printed.
func FuzzParseAddress(f *testing.F) {
	f.Add("[::ffff:127.0.0.1]:80")
	f.Add("http://localhost/")
	f.Fuzz(func(t *testing.T, typed string) {
		fallback := netip.MustParseAddrPort(DefaultListen)
		address, err := ParseAddress(typed, fallback)
		if err != nil || address.Addr().Zone() != "" {
			return
		}
		if again, err := ParseAddress(address.String(), fallback); again != address {
			t.Errorf("%v became %v: %v", address, again, err)
		}
	})
}

func TestReadyWaits(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) < 3 {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	admin := AddressOf(server.Listener)
	if err := Ready(t.Context(), admin, 0); err == nil || !strings.Contains(err.Error(), "status 404") {
		t.Errorf("at first: %v", err)
	}
	if err := Ready(t.Context(), admin, time.Minute); err != nil {
		t.Errorf("with patience: %v", err)
	}
}
