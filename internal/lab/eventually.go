package lab

import "time"

const (
	// defaultPatience only ends a wait that is in vain. A test that passes comes nowhere near it.
	defaultPatience = 30 * time.Second
	// The pause between two looks grows from the one to the other, so that a short wait ends soon and a long one costs little.
	leastPause, mostPause = time.Millisecond, 100 * time.Millisecond
)

// A Test is the part of a [testing.TB] that [Eventually] needs.
type Test interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Eventually waits until observe returns want, and fails the test with the last value if it never does.
// It is for a state that gives no signal. It must be called from the test's own goroutine.
//
//	lab.Eventually(t, 0, server.Connections)
//	lab.Eventually(t, nil, func() error { return ping(address) })
func Eventually[T comparable](t Test, want T, observe func() T) {
	t.Helper()
	patience := defaultPatience
	if limited, ok := t.(limitedTest); ok {
		patience = limited.patience
	}
	for began, pause := time.Now(), leastPause; ; pause = min(pause+pause/4, mostPause) {
		late := time.Since(began) > patience // Read first, so that a test that was held up gets one more look.
		got := observe()
		if got == want {
			return
		}
		if late {
			t.Fatalf("waited %v for %v, and still got: %v", patience, want, got)
			return
		}
		time.Sleep(pause)
	}
}

// Within gives [Eventually] another patience than its 30 seconds.
func Within(t Test, patience time.Duration) Test { return limitedTest{t, patience} }

type limitedTest struct {
	Test
	patience time.Duration
}
