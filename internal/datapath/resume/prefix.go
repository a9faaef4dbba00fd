package resume

import (
	"hash/maphash"
	"slices"
)

// firstMark is the offset of the first checkpoint. Each later one is twice as far in.
const firstMark = 64

// A prefix remembers the bytes that a client has been given, in constant space.
// The hash has a random seed, so no origin can aim at a collision. Checkpoints
// tell a reply that differs early on, such as a watch, without waiting for the rest.
type prefix struct {
	hash   maphash.Hash
	length int64
	marks  []uint64
	// tail holds the last bytes, at most tailSize of them.
	tail     []byte
	tailSize int
}

func (p *prefix) add(data []byte) {
	fresh := lastBytes(data, p.tailSize)
	p.tail = append(append(p.tail[:0], lastBytes(p.tail, p.tailSize-len(fresh))...), fresh...)
	for len(data) > 0 {
		next := int64(firstMark) << len(p.marks)
		n := min(int64(len(data)), next-p.length)
		_, _ = p.hash.Write(data[:n]) // It never fails.
		p.length += n
		if p.length == next {
			p.marks = append(p.marks, p.hash.Sum64())
		}
		data = data[n:]
	}
}

// empty returns an empty prefix that can be compared with p.
func (p *prefix) empty() *prefix {
	other := new(prefix)
	other.hash.SetSeed(p.hash.Seed())
	return other
}

// leadsTo reports whether p, which is no longer than whole, agrees with it as far as can be told yet.
func (p *prefix) leadsTo(whole *prefix) bool {
	return slices.Equal(p.marks, whole.marks[:len(p.marks)]) && (p.length < whole.length || p.hash.Sum64() == whole.hash.Sum64())
}

func lastBytes(data []byte, n int) []byte { return data[max(0, len(data)-n):] }
