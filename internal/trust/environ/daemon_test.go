package environ

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

// samples is found before TestMain changes the folder.
var samples, _ = filepath.Abs("testdata/v1")

func TestOnlyRunningDaemonsAreFound(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(samples)); err != nil {
		t.Fatal(err)
	}
	want := func(daemons ...Daemon) {
		t.Helper()
		if got := FindDaemon(dir); !slices.Equal(got, daemons) {
			t.Errorf("found %v, want %v", got, daemons)
		}
	}
	sample := Daemon{Proxy: netip.MustParseAddrPort("127.0.0.1:8123"), Admin: netip.MustParseAddrPort("127.0.0.1:9123"), Started: time.Date(2026, 1, 1, 8, 0, 0, 0, time.UTC)}
	second := Daemon{Proxy: netip.MustParseAddrPort("[::1]:8124"), Started: sample.Started.Add(time.Second)}

	kill := statefile.Claim(filepath.Join(dir, "serve-SAMPLE.json"))
	withdraw, err := Announce(dir, second)
	if err != nil {
		t.Fatal(err)
	}
	want(sample, second)
	kill()
	want(second)
	withdraw()
	want()

	withdraw, _ = Announce(dir, second)
	withdraw()
	if left := files(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
