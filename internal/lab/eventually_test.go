package lab

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// A failure keeps what a test would have failed with.
type failure struct{ message string }

func (*failure) Helper()                             {}
func (f *failure) Fatalf(format string, args ...any) { f.message = fmt.Sprintf(format, args...) }

func TestEventuallyFailsOnlyWhenItsPatienceEnds(t *testing.T) {
	for name, c := range map[string]struct {
		limit, takes time.Duration
		want         string
	}{
		"in time":           {0, 29 * time.Second, ""},
		"too late":          {0, 31 * time.Second, "waited 30s for <nil>, and still got: refused"},
		"in a longer time":  {time.Minute, 31 * time.Second, ""},
		"in a shorter time": {time.Second, 2 * time.Second, "waited 1s for <nil>, and still got: refused"},
	} {
		synctest.Test(t, func(t *testing.T) {
			failed, began := new(failure), time.Now()
			test := Test(failed)
			if c.limit > 0 {
				test = Within(test, c.limit)
			}
			Eventually(test, nil, func() error {
				if time.Since(began) < c.takes {
					return errors.New("refused")
				}
				return nil
			})
			if failed.message != c.want {
				t.Errorf("%s: got %q, want %q", name, failed.message, c.want)
			}
		})
	}
}
