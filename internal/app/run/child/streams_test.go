package child

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func pipeOf(t *testing.T, data []byte) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	go func() {
		defer w.Close()
		_, _ = w.Write(data)
	}()
	return r
}

func TestEachTryReadsThePipeFromItsStartAndTheRestStaysThere(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("a pipe cannot be peeked at here")
	}
	data := lab.Bytes(1, 3<<20)
	source := pipeOf(t, data)
	in := NewInput(source)
	for _, n := range []int{0, 100, 2<<20 + 7, 5, 2<<20 + 9} {
		stdin, done := in.Open()
		got := make([]byte, n)
		_, err := io.ReadFull(stdin, got)
		if done(); err != nil || !bytes.Equal(got, data[:n]) || !in.Whole() {
			t.Fatalf("a try that reads %d bytes: %v", n, err)
		}
	}
	if rest, _ := io.ReadAll(source); !bytes.Equal(rest, data[2<<20+9:]) {
		t.Errorf("%d bytes are left for the next command", len(rest))
	}
}

func TestEachTrySeesThePipesEnd(t *testing.T) {
	in := NewInput(pipeOf(t, []byte("all")))
	for try := 0; try < 2 && in.Whole(); try++ {
		stdin, done := in.Open()
		got, err := io.ReadAll(stdin)
		if done(); err != nil || string(got) != "all" {
			t.Errorf("try %d: %q, %v", try, got, err)
		}
	}
}

func TestOnlyTheLastTrysStdoutPasses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	out, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if Capture(out, out, io.Discard, true) != nil {
		t.Error("a log is held back")
	}
	first, last, data := Capture(out, os.Stderr, io.Discard, true), Capture(out, os.Stderr, io.Discard, true), lab.Bytes(1, 3<<20)
	_, _ = first.Input().Write(data[5:])
	if first.Finish(); !first.Discard() {
		t.Error("it has passed on already")
	}
	_, _ = last.Input().Write(data)
	last.Finish()
	err = last.Release()
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes, %v", len(got), err)
	}

	out.Close()
	lost := &Hold{out: out, kept: newSpool(), tee: last.tee}
	if _, err := lost.Write(data); err != nil {
		t.Fatal(err)
	}
	if lost.goLive(); lost.failure == nil || lost.Discard() {
		t.Error("a failed write went unnoticed, or what has passed on was taken back")
	}
}
