//go:build deploys && linux

package applies

import (
	"flag"
	"slices"
	"testing"
)

var (
	applies    = flag.Int("applies", 50, "how many times each tool deploys, with tlsmedic and without")
	seed       = flag.Uint64("seed", 1, "seed of the faults")
	meanRun    = flag.Float64("mean", 300_000, "mean number of bytes in one direction between two flipped bits")
	wrongEvery = flag.Int("wrong", 10, "one handshake in so many shows a Key Vault's certificate")
)

// A tool deploys a project whose resources are named r0, r1 and so on.
type tool struct {
	// setUp makes the project, and a first state.
	setUp func(*job)
	// command readies a deploy of so many resources, and returns it.
	command func(j *job, resources int) []string
	// made names the resources that the last deploy created, and stored those in the state.
	made   func(j *job, output string) []string
	stored func(*job) []string
	// unlock removes a lock that was left, and reports whether there was one.
	unlock func(*job) bool
}

// harm counts deploys, except for MadeTwice, which counts each creation of a resource after its first.
type harm struct{ Failed, LocksLeft, StatesLost, MadeTwice int }

func compare(t *testing.T, deployer tool) {
	t.Parallel()
	t.Run("protected", func(t *testing.T) {
		if got := measure(t, deployer, true); got != (harm{}) {
			t.Errorf("harm was done: %+v", got)
		}
	})
	t.Run("alone", func(t *testing.T) {
		if measure(t, deployer, false) == (harm{}) {
			t.Error("the faults did no harm without tlsmedic, so the comparison shows nothing")
		}
	})
}

// measure adds one resource with each deploy. A lock that was left is counted and removed, so that it fails no later one.
func measure(t *testing.T, deployer tool, protect bool) (h harm) {
	t.Parallel()
	j := newJob(t)
	deployer.setUp(j)
	j.account.faulty.Store(true)
	exists := map[string]bool{}
	for i := 1; i <= *applies; i++ {
		command, before := deployer.command(j, i), h
		if protect {
			command = protected(command...)
		}
		output, err := j.run(command...)
		if err != nil {
			h.Failed++
		}
		if deployer.unlock(j) {
			h.LocksLeft++
		}
		made, stored := deployer.made(j, output), deployer.stored(j)
		if slices.ContainsFunc(made, func(name string) bool { return !slices.Contains(stored, name) }) {
			h.StatesLost++
		}
		for _, name := range made {
			if exists[name] {
				h.MadeTwice++
			}
			exists[name] = true
		}
		if err == nil && len(exists) != i || protect && err == nil && len(stored) != i {
			t.Errorf("deploy %d passed, with %d resources made and %d stored:\n%s", i, len(exists), len(stored), output)
		}
		if protect && h != before {
			t.Logf("deploy %d: %v\n%s", i, err, output[max(0, len(output)-3000):])
		}
	}
	flips, wrong := j.account.link.Hits(), j.account.wrong.Load()
	t.Logf("%d deploys, %d flipped bits, %d wrong certificates: %+v", *applies, flips, wrong, h)
	if flips == 0 || wrong == 0 {
		t.Error("one kind of fault never struck")
	}
	return h
}
