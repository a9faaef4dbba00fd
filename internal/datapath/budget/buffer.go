package budget

import "sync"

const (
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
	b.Add(SmallBuffer)
	return smallBuffers.Get().(*[SmallBuffer]byte)[:]
}

// Return takes back what Borrow gave.
func (b *Budget) Return(buffer []byte) {
	b.Add(-int64(len(buffer)))
	if len(buffer) == SmallBuffer {
		smallBuffers.Put((*[SmallBuffer]byte)(buffer))
	} else {
		largeBuffers.Put((*[LargeBuffer]byte)(buffer))
	}
}
