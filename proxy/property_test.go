package proxy

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// Whatever the origin and the link do, the client gets one version whole, or a
// prefix of one and an error. If the origin stays the same and the faults end, it gets the whole.
func TestNeverAWrongByte(t *testing.T) {
	t.Parallel()
	origins := []func([]byte) http.Handler{
		lab.File, lab.Chunks,
		func(data []byte) http.Handler { return sized(data) },
		func(data []byte) http.Handler { return sized(data, "Etag", `"never changes, ignores Range"`) },
	}
	damages := []lab.Damage{lab.FlipDown, lab.FlipDown, lab.BadLength, lab.BadVersion, lab.LongRecord, lab.Reset, lab.Cut}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			size := 1 + random.IntN(1<<(13+random.IntN(8)))
			versions := [][]byte{archive[:size], archive[:size]}
			changes := random.IntN(3) == 0
			if changes {
				versions[1] = bytes.Clone(versions[0])
				versions[1][random.IntN(size)]++
				versions[1][size-1] += 2
			}
			serve := origins[random.IntN(len(origins))]
			var faults atomic.Int32
			faults.Store(2 + random.Int32N(4))

			w := newWorld(t, true)
			w.config.StallTimeout = time.Second
			w.Site(site, &lab.Origin{
				Handler: inTurn(serve(versions[0]), serve(versions[1])), HTTP2: random.IntN(2) == 0,
				Link: lab.Planned(func() lab.Fault {
					if faults.Add(-1) < 0 {
						return lab.Fault{}
					}
					return lab.Fault{Damage: damages[random.IntN(len(damages))], After: 3<<10 + random.IntN(size)}
				}),
			})
			_, got, err := fetch(w.transport(), w.get(site))
			if !bytes.HasPrefix(versions[0], got) && !bytes.HasPrefix(versions[1], got) || err == nil && len(got) != size {
				t.Errorf("wrong bytes: %d of %d, %v", len(got), size, err)
			}
			if err != nil && !changes {
				t.Errorf("not healed after %d of %d bytes: %v", len(got), size, err)
			}
		})
	}
}
