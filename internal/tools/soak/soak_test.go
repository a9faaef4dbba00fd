package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
	"github.com/tlsmedic/tlsmedic/proxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSmallSoak(t *testing.T) {
	var out strings.Builder
	if err := run(&out, 2000, 1); err != nil {
		t.Errorf("%v\n%s", err, &out)
	}
}

// The rest show that the soak can fail.

func TestProxyThatDoesNotHealIsCaught(t *testing.T) {
	l := lab.Start(t)
	s := newSoak(l, 2000, 1)
	mixed := s.lanes[0]
	p, err := rig.Start(l, proxy.Config{ObserveOnly: true}, mixed.host)
	if err != nil {
		t.Fatal(err)
	}
	mixed.connect(l, p)
	mixed.drive(len(mixed.arrivals))
	mixed.hangUp()
	if err := errors.Join(append(s.problems, p.Stop())...); err == nil || !strings.Contains(err.Error(), "not healed") {
		t.Errorf("after %d faults: %v", mixed.origin.Link.Hits(), err)
	}
}

func TestRepeatedUploadIsCaught(t *testing.T) {
	for _, k := range []kind{post, put} {
		s := newSoak(lab.Start(t), minRequests, 1)
		l := s.lanes[0]
		l.kinds = []kind{k}
		j := l.job(l.seed, 0)
		for sent := 1; sent <= 2; sent++ {
			l.ServeHTTP(httptest.NewRecorder(), l.request(context.Background(), j))
			if s.troubled() != (sent == 2) {
				t.Errorf("%s sent %d times: %v", k, sent, s.problems)
			}
		}
	}
}

func TestExpect(t *testing.T) {
	cut := io.MultiReader(strings.NewReader("wh"), iotest.ErrReader(http.ErrAbortHandler))
	for name, c := range map[string]struct {
		body io.Reader
		want error
	}{
		"whole":            {iotest.OneByteReader(strings.NewReader("whole")), nil},
		"cut, and said so": {cut, http.ErrAbortHandler},
		"cut in silence":   {strings.NewReader("wh"), errWrong},
		"altered":          {strings.NewReader("whale"), errWrong},
		"too long":         {strings.NewReader("wholer"), errWrong},
	} {
		if err := expect(c.body, []byte("whole")); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestGrowthIsCaught(t *testing.T) {
	for _, last := range []usage{{heap: 2 * heapSlack}, {goroutines: 2 * goroutineSlack}, {descriptors: 2 * descriptorSlack}} {
		var low usage
		if grown([]usage{low, low, low, last, last, last}) == nil || grown([]usage{low, low, low, last, low, last}) != nil {
			t.Errorf("%+v was misjudged", last)
		}
	}
}

func TestProfilesShareOutEveryRequest(t *testing.T) {
	total := 0
	for _, l := range newSoak(lab.Start(t), 100_000, 1).lanes {
		total += len(l.arrivals)
	}
	if total != 100_000 {
		t.Errorf("%d requests", total)
	}
}
