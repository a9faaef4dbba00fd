package resume

import (
	"bytes"
	"slices"
	"testing"
)

// Two streams of one length agree exactly if their bytes do, however each was cut.
func FuzzPrefix(f *testing.F) {
	f.Add(bytes.Repeat([]byte("abc"), 200), uint16(300), uint8(7), byte(1))
	f.Add([]byte("short"), uint16(0), uint8(0), byte(0))
	f.Fuzz(func(t *testing.T, data []byte, at uint16, size uint8, flip byte) {
		if len(data) == 0 {
			return
		}
		var given prefix
		given.add(data)
		other, changed := slices.Clone(data), int64(at)%int64(len(data))
		other[changed] ^= flip
		seen := given.empty()
		for piece := range slices.Chunk(other, int(size)+1) {
			seen.add(piece)
			same := flip == 0 || seen.length <= changed
			due := seen.length == given.length || seen.length >= max(firstMark, 2*changed)
			if agrees := seen.leadsTo(&given); same && !agrees || !same && due && agrees {
				t.Fatalf("after %d bytes, with byte %d changed by %d: %v", seen.length, changed, flip, agrees)
			}
		}
	})
}

func BenchmarkPrefix(b *testing.B) {
	var p prefix
	data := make([]byte, 256<<10)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		p.add(data)
	}
}
