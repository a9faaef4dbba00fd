package run

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
)

func ended(host string, received int64, dropped bool) inspect.Transfer {
	return inspect.Transfer{Time: time.Now(), Target: inspect.Target{Host: host, Port: 443}, Received: received, Dropped: dropped}
}

func TestDamageIsSuspectedAsSoonAsWordsAndTunnelAgree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var suspects []string
		r := NewRecorder(func(inspect.Record) {}, func(lessons ...judge.Lesson) {
			for _, lesson := range lessons {
				suspects = append(suspects, lesson.Target.Host)
			}
		})
		r.Observe(ended("sound", 1<<20, false))
		r.Observe(ended("before", 1<<20, true))
		time.Sleep(time.Second)
		r.Observe(ended("small", 999, true))
		fmt.Fprint(r.Listener(), "local error: tls: bad record MAC")
		r.Observe(ended("after", 1<<20, false))
		if !slices.Equal(suspects, []string{"before", "after"}) {
			t.Errorf("suspected %q", suspects)
		}
	})
}

func TestWhatMattersOutlivesAFlood(t *testing.T) {
	counted := 0
	r := NewRecorder(func(record inspect.Record) {
		if _, ok := record.(inspect.Finding); ok {
			counted++
		}
	}, func(...judge.Lesson) {})
	failure := func(host string) inspect.Finding {
		return inspect.Finding{Target: inspect.Target{Host: host}, Kind: inspect.DNSFailure, Severity: inspect.Error}
	}
	r.Observe(ended("culprit", 1, true))
	for i := range 2 * faultLimit {
		r.Observe(ended("other", 99, false))
		r.Observe(failure(fmt.Sprint("name", i)))
		r.Observe(failure("again"))
	}
	r.Observe(failure("last"))
	got := r.Take()
	for _, more := range got.repeats {
		counted += 1 + more
	}
	if tunnels := got.Try.Tunnels; len(tunnels) > recentLimit || tunnels[0].Host != "culprit" {
		t.Errorf("%d tunnels are kept, the first of %s", len(tunnels), tunnels[0].Host)
	}
	if faults := got.Try.Faults; counted != 4*faultLimit+1 || len(faults) > faultLimit || faults[len(faults)-1].Host != "last" {
		t.Errorf("%d faults are counted, and %d kept", counted, len(faults))
	}
	if next := r.Take(); len(next.Try.Faults)+len(next.Try.Tunnels)+len(next.Try.Hosts) > 0 {
		t.Errorf("the next try inherits %+v", next)
	}
}
