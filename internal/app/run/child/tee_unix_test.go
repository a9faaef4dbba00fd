//go:build unix

package child

import (
	"io"
	"os"
	"regexp"
	"runtime"
	"testing"
	"time"
)

// A tee that waited in a system call would hold up the proxy, which often has one thread, after each line of output.
func TestTeeWaitsInThePoller(t *testing.T) {
	tee, err := newTee(os.Stderr, io.Discard, io.Discard, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tee.finish()
	waiting, buffer := regexp.MustCompile(`\[IO wait.*\n(.+\n)*.*keeper\.await`), make([]byte, 1<<20)
	for deadline := time.Now().Add(10 * time.Second); ; runtime.Gosched() {
		stacks := buffer[:runtime.Stack(buffer, true)]
		if waiting.Match(stacks) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("it does not:\n%s", stacks)
		}
	}
}
