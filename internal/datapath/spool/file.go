package spool

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"os"
)

const (
	// spareRoom is what the disk must have free beyond a second copy of the file: the client will want to store what it gets.
	spareRoom = 64 << 20
	// checkEvery is how many bytes are written between two looks at the free room.
	checkEvery = 8 << 20
	// sealSize is how much is encrypted for one write.
	sealSize = 64 << 10
)

// A file has no name, so it is gone when the process is, however that ends. It is
// encrypted with a key that only memory holds, so no secret stays in the disk's free blocks.
type file struct {
	os      *os.File
	block   cipher.Block
	sealed  []byte
	checked int64 // the size up to which there is room
}

func newFile() (*file, error) {
	f, err := createUnnamed()
	if err != nil {
		return nil, err
	}
	key := make([]byte, 16)
	_, _ = rand.Read(key)          // It never fails.
	block, _ := aes.NewCipher(key) // It fails only for a wrong length.
	return &file{os: f, block: block, sealed: make([]byte, sealSize)}, nil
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
	if end := offset + int64(len(data)); end > f.checked {
		if free, err := freeRoom(f.os); err == nil && free < uint64(end+spareRoom) {
			return ErrFull
		}
		f.checked = end + checkEvery
	}
	stream := f.stream(offset)
	for len(data) > 0 {
		n := min(len(data), sealSize)
		stream.XORKeyStream(f.sealed, data[:n])
		if _, err := f.os.WriteAt(f.sealed[:n], offset); err != nil {
			return err
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

func (f *file) readAt(p []byte, offset int64) error {
	if _, err := f.os.ReadAt(p, offset); err != nil {
		return ErrLost
	}
	f.stream(offset).XORKeyStream(p, p)
	return nil
}

func (f *file) close() { f.os.Close() }
