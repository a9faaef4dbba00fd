package child

import (
	"io"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

// lingerTime is how long the command's own children get to finish with stderr after it has ended.
const lingerTime = 100 * time.Millisecond

// A tee passes what is written to input on to out, at once and unchanged but for omit, and shows it to watch.
type tee struct {
	input, output *os.File
	out           io.Writer
	keeper        keeper
	watch         io.Writer
	omit          *regexp.Regexp
	// passing is held while bytes are on their way out.
	passing sync.Mutex
	// midLine says that the last byte did not end a line.
	midLine atomic.Bool
	// stopped gets the error that ended the copy.
	stopped chan error
}

// newTee needs the file that out leads to, for whoever carries on after this process.
func newTee(file *os.File, out, watch io.Writer, omit *regexp.Regexp) (*tee, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	t := &tee{input: input, output: output, out: out, watch: watch, omit: omit, stopped: make(chan error, 1)}
	t.keeper = newKeeper(output, file)
	go t.copy()
	return t, nil
}

func (t *tee) copy() {
	buffer := make([]byte, 64<<10)
	var err error
	for err == nil {
		if err = t.keeper.await(t.output); err == nil {
			err = t.pass(buffer)
		}
	}
	if readerLeft(err) {
		t.keeper.dismiss()
		t.output.Close() // The command then gets a broken pipe, as it would have without the tee.
	}
	t.stopped <- err
}

// pass moves one read's worth. Only a broken pipe stops it writing, since a full disk must not block the command.
func (t *tee) pass(buffer []byte) error {
	n, err := t.output.Read(buffer)
	if n == 0 {
		return err
	}
	t.passing.Lock()
	defer t.passing.Unlock()
	text := buffer[:n]
	// A line that was written in one call arrives in one read, so nothing is held back to complete a match.
	if t.omit != nil {
		text = t.omit.ReplaceAllLiteral(text, nil)
	}
	if len(text) == 0 {
		return nil
	}
	t.midLine.Store(text[len(text)-1] != '\n')
	_, _ = t.watch.Write(text)
	if _, err := t.out.Write(text); readerLeft(err) {
		return err
	}
	return nil
}

// finish returns once all that the command wrote has been passed on. It does not wait for a daemon that holds the pipe.
func (t *tee) finish() {
	t.input.Close()
	select {
	case <-t.stopped:
		t.keeper.dismiss()
		t.output.Close()
	case <-time.After(lingerTime):
		t.abandon()
	}
}
