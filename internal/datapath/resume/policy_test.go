package resume

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestWhenToGiveUp(t *testing.T) {
	for name, c := range map[string]struct {
		place    func(try int) int64
		each     time.Duration
		tries    int
		obstacle inspect.Obstacle
	}{
		"same place":        {func(try int) int64 { return 1<<20 + int64(try) }, time.Second, 6, inspect.ObstacleNoProgress},
		"origin down":       {func(int) int64 { return nowhere }, time.Second, 6, inspect.ObstacleNoProgress},
		"different places":  {func(try int) int64 { return int64(try%3) << 20 }, time.Second, 61, inspect.ObstacleRetryTime},
		"no sign of damage": {func(try int) int64 { return int64(try%3) << 20 }, time.Second, 10, inspect.ObstacleNoProgress},
		"long tries":        {func(try int) int64 { return int64(try) << 30 }, time.Hour, 6, inspect.ObstacleRetryTime},
	} {
		r, now := retries{limit: time.Minute}, time.Unix(1, 0)
		tries, obstacle := 0, inspect.Obstacle("")
		for ; obstacle == ""; now = now.Add(c.each) {
			tries++
			_, obstacle = r.next(now, failure{place: c.place(tries), damaged: name != "no sign of damage"})
		}
		if tries != c.tries || obstacle != c.obstacle {
			t.Errorf("%s: %s after %d tries", name, obstacle, tries)
		}
	}
}

func TestOnlyLastingProgressRenewsTheTime(t *testing.T) {
	for lasting, want := range map[bool]inspect.Obstacle{true: "", false: inspect.ObstacleRetryTime} {
		r, now := retries{limit: time.Minute}, time.Unix(1, 0)
		r.next(now, failure{})
		r.progress(lasting)
		var obstacle inspect.Obstacle
		for try := range retryLimit + 1 {
			_, obstacle = r.next(now.Add(time.Hour), failure{place: int64(try) << 20})
		}
		if obstacle != want {
			t.Errorf("lasting %v: %q", lasting, obstacle)
		}
	}
}

func TestRetryAfterIsHonouredWithinItsLimit(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "Thu, 01 Jan 2026 00:00:30 GMT": 30 * time.Second} {
		if got := retryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("%q: %v", value, got)
		}
	}
	r := retries{limit: time.Minute}
	if pause, obstacle := r.next(now, failure{place: nowhere, retryAfter: 40 * time.Second}); pause != 40*time.Second || obstacle != "" {
		t.Errorf("%v, %q", pause, obstacle)
	}
	if _, obstacle := r.next(now.Add(40*time.Second), failure{place: nowhere, retryAfter: 40 * time.Second}); obstacle != inspect.ObstacleRetryTime {
		t.Errorf("past the limit: %q", obstacle)
	}
	if _, ok := whileBusy(0, 0, retryAfter(http.Header{"Retry-After": {"99999999999"}}, now)); ok {
		t.Error("a client is kept waiting for years")
	}
}

func TestHostBudgetRefills(t *testing.T) {
	var b hostBudget
	now := time.Unix(1, 0)
	spend := func() (n int) {
		for b.take(now) {
			n++
		}
		return n
	}
	first := spend()
	b.giveBack(2)
	returned := spend()
	now = now.Add(time.Hour)
	if later := spend(); first != budgetSize || returned != 2 || later != budgetSize {
		t.Errorf("%d, then %d, then %d", first, returned, later)
	}
}

func TestUploadSize(t *testing.T) {
	for header, want := range map[string]int64{"0-0": 0, "0--1": 0, "0-1023": 1024, "bytes=0-9": 10, "5-9": -1, "": -1, "0-x": -1} {
		if got, ok := uploadSize(header); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q: %d, %v", header, got, ok)
		}
	}
}

// Whatever a reply holds, its packets and what is left over add up to it.
func FuzzPackets(f *testing.F) {
	for _, seed := range []string{"0008NAK\n0005\x010000", "0001000dpackfile\n", "PACK", "ffff", "00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		reader := bufio.NewReaderSize(bytes.NewReader(reply), 1<<16)
		var joined []byte
		for packet, err := peekPacket(reader); err == nil; packet, err = peekPacket(reader) {
			if len(packet) < packetHead || bandOf(packet) > bandError {
				t.Fatalf("%q", packet)
			}
			joined = append(joined, packet...)
			_, _ = reader.Discard(len(packet))
		}
		if rest, _ := io.ReadAll(reader); !bytes.Equal(append(joined, rest...), reply) {
			t.Errorf("%q and %q", joined, rest)
		}
	})
}
