package run

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// heldLimit bounds what a quiet console keeps. Only a debug log comes near it.
const heldLimit = 4 << 20

// A Console takes everything that tlsmedic itself writes during a run.
// A quiet one holds that back, and shows it only if the command fails.
type Console struct {
	out   io.Writer
	quiet bool

	mu      sync.Mutex
	holding bool
	held    bytes.Buffer
}

// NewConsole returns a console that writes to out.
func NewConsole(out io.Writer, quiet bool) *Console {
	return &Console{out: out, quiet: quiet, holding: quiet}
}

func (c *Console) Write(text []byte) (int, error) {
	if c.hold(text) {
		return len(text), nil
	}
	return c.out.Write(text)
}

func (c *Console) hold(text []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holding && c.held.Len()+len(text) <= heldLimit {
		c.held.Write(text)
	}
	return c.holding
}

// speakUp writes what was held back, and holds nothing more.
func (c *Console) speakUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holding = false
	_, _ = c.held.WriteTo(c.out) // There is nowhere left to report to.
}

func (c *Console) say(format string, args ...any) {
	fmt.Fprintf(c, "tlsmedic: "+format+"\n", args...)
}
