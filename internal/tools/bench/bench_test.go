//go:build linux

package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

// The test binary plays bare goproxy, as the real one does.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == goproxyCommand {
		main()
	}
	m.Run()
}

func trial(t *testing.T) *bench {
	b, err := newBench(io.Discard, options{rounds: 1, turn: 20 * time.Millisecond, shrink: 64})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.close)
	return b
}

func TestEveryWorkloadMeasuresARealProxy(t *testing.T) {
	b := trial(t)
	for _, m := range []mode{tunnel, intercept} {
		for _, w := range workloads {
			e := b.race(t.Context(), w, m, peers()[:1])[0]
			if e.err != nil || len(e.costs) != 1 || e.others[0] <= 0 || !w.fresh && e.costs[0] <= 0 {
				t.Errorf("%s, %s: %v and %v, %v", w, m, e.costs, e.others, e.err)
			}
		}
	}
}

func TestProxyThatOnlyTunnelsCannotPassForAnInterceptor(t *testing.T) {
	cheat := peers()[0]
	cheat.arguments = func(b *bench, address string, _ mode) ([]string, error) { return goproxyArguments(b, address, tunnel) }
	if _, err := trial(t).launch(t.Context(), cheat, intercept); err == nil || !strings.Contains(err.Error(), "its mode is tunnel") {
		t.Errorf("got %v", err)
	}
}

func TestMultipleIsOfTheCheapestPeerThatFinished(t *testing.T) {
	ours := &entry{costs: []float64{30, 900, 29}}
	failed := &entry{contender: contender{name: "failed"}, costs: []float64{1}, err: errors.New("reset")}
	rivals := []*entry{
		{contender: contender{name: "dear"}, costs: []float64{1, 80, 90}},
		{contender: contender{name: "cheap"}, costs: []float64{39, 41}},
		failed,
	}
	if got := multiple(ours, rivals); got != "0.75\tcheap" {
		t.Errorf("got %q", got)
	}
	if got := multiple(ours, []*entry{failed}); got != "-\tnone ran" {
		t.Errorf("got %q", got)
	}
}

func TestMistypedNameListsTheChoices(t *testing.T) {
	if got, err := pick(workloads, "idle, bulk"); err != nil || len(got) != 2 || got[0].name != "idle" {
		t.Errorf("%v, %v", got, err)
	}
	if _, err := pick(workloads, "blk"); err == nil || !strings.Contains(err.Error(), "[bulk connections requests idle]") {
		t.Errorf("got %v", err)
	}
}
