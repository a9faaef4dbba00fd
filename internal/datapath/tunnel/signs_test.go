package tunnel

import (
	"slices"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
)

func record(size int) []byte {
	return append([]byte{tlswire.ApplicationData, 3, 3, byte(size >> 8), byte(size)}, make([]byte, size)...)
}

func TestOnWindowsAResetAloneIsNoDroppedDownload(t *testing.T) {
	full, alert := record(16<<10+17), record(19)
	for name, c := range map[string]struct {
		server, client []byte
		want           bool
	}{
		"an exit after the whole reply": {slices.Concat(full, record(900)), nil, false},
		"an exit during a long poll":    {slices.Concat(full, record(900)), record(200), false},
		"an exit between full records":  {slices.Concat(full, full), nil, true},
		"an exit inside a record":       {slices.Concat(full, full[:900]), nil, true},
		"an alert, and then a close":    {slices.Concat(full, record(900)), alert, true},
	} {
		var watch tlswire.Watch
		watch.FromServer(record(900))
		watch.FromClient(slices.Concat(record(53), record(200)))
		watch.FromServer(c.server)
		watch.FromClient(c.client)
		if windows, linux := resetMeansUnread(&watch, "windows"), resetMeansUnread(&watch, "linux"); windows != c.want || !linux {
			t.Errorf("%s: %v on Windows, %v on Linux", name, windows, linux)
		}
	}
}

func TestHowJavaLeavesADownload(t *testing.T) {
	const much = 1 << 20
	finished, alert := record(69), record(35)
	gone := func(discarded int) relay.Ending {
		return relay.Ending{Broken: [2]bool{relay.Client: true}, Discarded: [2]int{relay.Client: discarded}}
	}
	for name, c := range map[string]struct {
		before, after int
		end           relay.Ending
		want          bool
	}{
		"it reads and drops the rest":            {much, much, relay.Ending{First: relay.Server}, true},
		"it closes with the relay full":          {much, 0, gone(much), true},
		"it has the whole reply":                 {much, 24, relay.Ending{}, false},
		"it misses only the server's goodbye":    {much, 0, gone(24), false},
		"it half-closes, and takes a long reply": {900, much, relay.Ending{}, false},
	} {
		tap := tunnel{now: time.Now}
		tap.watch.FromServer(record(900))
		tap.watch.FromClient(slices.Concat(finished, record(200)))
		tap.Missed(c.before)
		tap.watch.FromClient(alert)
		tap.Missed(c.after)
		if end := tap.correct(c.end); end.First != relay.Client || tap.missedBytes(end) != c.want {
			t.Errorf("%s: %+v, and it missed bytes: %v", name, end, tap.missedBytes(end))
		}
	}
}

func TestServerThatSaidGoodbyeFirstEndedTheTunnel(t *testing.T) {
	for last, want := range map[int]bool{19: true, 900: false} {
		tap := tunnel{now: time.Now}
		tap.watch.FromServer(record(900))
		tap.watch.FromClient(slices.Concat(record(53), record(200)))
		tap.watch.FromServer(slices.Concat(record(900), record(last)))
		tap.watch.FromClient(record(19))
		if got := tap.transfer(relay.Ending{First: relay.Client}).End.ByServer; got != want {
			t.Errorf("after a last record of %d bytes: %v", last, got)
		}
	}
}
