package budget

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"os"
)

const (
	// partSize is how much goes into one file, and so the most that is on the disk twice while a client stores what it is given.
	partSize = 16 << 20
	// spareRoom is what the disk must still have free, for that client and for others.
	spareRoom = 64 << 20
	// checkEvery is how many bytes are written between two looks at the free room.
	checkEvery = 8 << 20
	// sealSize is how much is encrypted for one write.
	sealSize = 64 << 10
)

// A file has no name, so it is gone when the process is, however that ends. It is
// encrypted with a key that only memory holds, so no secret stays in the disk's free blocks.
type file struct {
	// parts has nil for those that have been given back.
	parts   []*os.File
	block   cipher.Block
	sealed  []byte
	checked int64 // the size up to which there is room
}

func newFile() *file {
	key := make([]byte, 16)
	_, _ = rand.Read(key)          // It never fails.
	block, _ := aes.NewCipher(key) // It fails only for a wrong length.
	return &file{block: block, sealed: make([]byte, sealSize)}
}

// stream returns the key stream from offset on.
func (f *file) stream(offset int64) cipher.Stream {
	var counter [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(f.block, counter[:])
	skipped := counter[:offset%aes.BlockSize]
	stream.XORKeyStream(skipped, skipped)
	return stream
}

func (f *file) writeAt(data []byte, offset int64) error {
	stream := f.stream(offset)
	for len(data) > 0 {
		part, err := f.partFor(offset)
		if err != nil {
			return err
		}
		n := min(len(data), sealSize, int(partSize-offset%partSize))
		stream.XORKeyStream(f.sealed, data[:n])
		if _, err := part.WriteAt(f.sealed[:n], offset%partSize); err != nil {
			return err
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

// partFor returns the part that takes the bytes at offset, if there is room for them.
func (f *file) partFor(offset int64) (*os.File, error) {
	if int(offset/partSize) == len(f.parts) {
		part, err := createUnnamed()
		if err != nil {
			return nil, err
		}
		f.parts = append(f.parts, part)
	}
	part := f.parts[offset/partSize]
	if offset >= f.checked {
		if free, err := freeRoom(part); err == nil && free < spareRoom+checkEvery {
			return nil, ErrFull
		}
		f.checked = offset + checkEvery
	}
	return part, nil
}

func (f *file) readAt(p []byte, offset int64) error {
	for rest, at := p, offset; len(rest) > 0; {
		n, err := f.parts[at/partSize].ReadAt(rest[:min(len(rest), int(partSize-at%partSize))], at%partSize)
		if err != nil {
			return ErrLost
		}
		rest, at = rest[n:], at+int64(n)
	}
	f.stream(offset).XORKeyStream(p, p)
	return nil
}

// giveBack frees the parts that lie wholly before offset.
func (f *file) giveBack(offset int64) {
	for i, part := range f.parts[:min(int64(len(f.parts)), max(0, offset/partSize))] {
		if part != nil {
			part.Close()
			f.parts[i] = nil
		}
	}
}
