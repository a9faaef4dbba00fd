// Package green_test runs real builds on a link that damages records at random, behind the README's one prefix.
package green_test

import (
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// mean is how many bytes pass between two faults, on average.
const mean = 3_000_000

func TestMain(m *testing.M) { e2e.Main(m) }

// wantGreen fails unless script passes, with a fault healed on the way.
func wantGreen(a *e2e.Agent, script string) {
	a.Helper()
	r := a.Run("--intercept", "auto", "--rerun", "3", "--", "sh", "-ec", script)
	if r.Err != nil || r.Healed == 0 {
		a.Fatalf("%d faults healed: %v", r.Healed, r)
	}
}
