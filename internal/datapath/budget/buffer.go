package budget

import "sync"

const (
	// leastBuffer serves when the budget is spent. HTTP/2 and TLS size their own buffers by what they are given.
	leastBuffer = 4 << 10
	// SmallBuffer serves small bodies, those of unknown length, which may hold theirs for hours, and all when memory is short.
	SmallBuffer = 32 << 10
	// LargeBuffer takes a download through TLS in few system calls.
	LargeBuffer = 256 << 10
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([SmallBuffer]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([LargeBuffer]byte) }}
)

// Borrow returns a buffer for copying a body of that length, which is -1 if unknown.
func (b *Budget) Borrow(length int64) []byte {
	if length > SmallBuffer && b.Take(LargeBuffer, Half) {
		return largeBuffers.Get().(*[LargeBuffer]byte)[:]
	}
	if b.Take(SmallBuffer, Overdraft) {
		return smallBuffers.Get().(*[SmallBuffer]byte)[:]
	}
	b.Add(leastBuffer)
	return make([]byte, leastBuffer)
}

// Return takes back what Borrow gave.
func (b *Budget) Return(buffer []byte) {
	b.Add(-int64(len(buffer)))
	switch len(buffer) {
	case SmallBuffer:
		smallBuffers.Put((*[SmallBuffer]byte)(buffer))
	case LargeBuffer:
		largeBuffers.Put((*[LargeBuffer]byte)(buffer))
	}
}
