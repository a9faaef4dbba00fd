package budget

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestGivesBackWhatItWasGiven(t *testing.T) {
	for name, memory := range map[string]int64{"all in memory": 64 << 20, "some on disk": 64 << 10, "all on disk": 0} {
		t.Run(name, func(t *testing.T) {
			b, data, random := New(memory), lab.Bytes(1, 200<<10), rand.New(rand.NewPCG(1, 1))
			s := NewSpool(b, 1<<30)
			for rest := data; len(rest) > 0; {
				n := min(len(rest), random.IntN(1<<random.IntN(18)))
				if err := s.Append(rest[:n]); err != nil {
					t.Fatal(err)
				}
				rest = rest[n:]
			}
			if got, err := io.ReadAll(iotest.HalfReader(s.Reader())); !bytes.Equal(got, data) || err != nil {
				t.Errorf("%d bytes, %v", len(got), err)
			}
			for range 100 {
				got, at := make([]byte, random.IntN(70<<10)), random.IntN(len(data))
				n, err := s.ReadAt(got, int64(at))
				if !bytes.HasPrefix(data[at:], got[:n]) || n != min(len(got), len(data)-at) || (n < len(got)) != errors.Is(err, io.EOF) {
					t.Fatalf("%d of %d bytes at %d: %v", n, len(got), at, err)
				}
			}
			s.Close()
			if b.Used() != 0 || s.Append(data) == nil {
				t.Errorf("%d bytes of memory are still claimed, or it still takes more", b.Used())
			}
		})
	}
}

func TestRefusalKeepsWhatCameBefore(t *testing.T) {
	s := NewSpool(New(64<<20), 5)
	defer s.Close()
	first, second := s.Append([]byte("abc")), s.Append([]byte("def"))
	if got, _ := io.ReadAll(s.Reader()); first != nil || !errors.Is(second, ErrFull) || string(got) != "abc" {
		t.Errorf("%v, %v, %q", first, second, got)
	}
}

func TestDiskHasNoNameAndNoPlaintext(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s, secret := NewSpool(New(0), 1<<30), []byte("a password in a state file")
	defer s.Close()
	if err := s.Append(secret); err != nil {
		t.Fatal(err)
	}
	stored := make([]byte, len(secret))
	if _, err := s.file.parts[0].ReadAt(stored, 0); err != nil || bytes.Contains(stored, []byte("password")) {
		t.Errorf("%q, %v", stored, err)
	}
	if names, _ := os.ReadDir(dir); len(names) > 0 && runtime.GOOS != "windows" {
		t.Errorf("%v would outlast a kill", names)
	}
}

func TestDrainGivesTheDiskBackAsItGoes(t *testing.T) {
	s, data := NewSpool(New(0), 1<<30), lab.Bytes(1, 2*partSize+999)
	defer s.Close()
	for piece := range slices.Chunk(data, 1<<20-1) {
		if err := s.Append(piece); err != nil {
			t.Fatal(err)
		}
	}
	drain, start := s.Drain(), make([]byte, partSize+1)
	if _, err := io.ReadFull(drain, start); err != nil || s.file.parts[0] != nil || s.file.parts[1] == nil {
		t.Errorf("%v, with the parts %v", err, s.file.parts)
	}
	if rest, err := io.ReadAll(drain); err != nil || !bytes.Equal(append(start, rest...), data) {
		t.Errorf("%d more bytes, %v", len(rest), err)
	}
}
