package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// version is that of a line. Adding a field or a type of record does not change it.
const version = 1

// lineLimit is many times the longest record. A longer line is damage, and is skipped.
const lineLimit = 64 << 10

// A line holds one record under the name of its type, or a run that was handed over.
// A fault's line also names its run, so that it can outlive the lines around it.
type line struct {
	Version   int                `json:"version"`
	Handshake *inspect.Handshake `json:"handshake,omitempty"`
	Finding   *inspect.Finding   `json:"finding,omitempty"`
	Transfer  *inspect.Transfer  `json:"transfer,omitempty"`
	Notice    *notice            `json:"notice,omitempty"`
	Run       *report.Run        `json:"run,omitempty"`
}

// A notice is an [inspect.Notice] with a time, and without its detail.
type notice struct {
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

// An entry is a line in memory. Either part may be nil.
type entry struct {
	record inspect.Record
	run    *report.Run
}

// findingPrefix tells a finding's line from others with no parsing.
const findingPrefix = `{"version":1,"finding":`

// encode takes now for the time of a notice.
func encode(to *json.Encoder, e entry, now time.Time) {
	l := line{Version: version, Run: e.run}
	switch r := e.record.(type) {
	case inspect.Handshake:
		l.Handshake = &r
	case inspect.Finding:
		l.Finding = &r
	case inspect.Transfer:
		l.Transfer = &r
	case inspect.Notice:
		l.Notice = &notice{Time: now.UTC(), Reason: r.Reason}
	}
	// Only a year past 9999 cannot be encoded, and then nothing is written.
	_ = to.Encode(&l)
}

// decode returns an empty entry for a line that is damaged, or of a type or version that it does not know.
func decode(text []byte) (e entry, when time.Time, lineVersion int) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil || l.Version != version {
		return e, when, l.Version
	}
	sanitize.Fields(&l)
	e.run = l.Run
	switch {
	case l.Handshake != nil && l.Handshake.Host != "" && l.Handshake.Result != "":
		e.record, when = *l.Handshake, l.Handshake.Time
	case l.Finding != nil && l.Finding.Host != "" && l.Finding.Kind != "":
		e.record, when = *l.Finding, l.Finding.Time
	case l.Transfer != nil && l.Transfer.Host != "":
		e.record, when = *l.Transfer, l.Transfer.Time
	case l.Notice != nil && l.Notice.Reason != "":
		e.record, when = inspect.Notice{Reason: l.Notice.Reason}, l.Notice.Time
	case l.Run != nil:
		when = l.Run.Last
	}
	return e, when, version
}

func (e entry) empty() bool { return e.record == nil && e.run == nil }

// eachLine passes on lines, with any newline, until each returns false. They are valid only during the call.
func eachLine(in io.Reader, each func([]byte) bool) error {
	reader := bufio.NewReaderSize(in, lineLimit)
	for overlong := false; ; {
		text, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			overlong = true
			continue
		}
		if !overlong && len(text) > 0 && !each(text) || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		overlong = false
	}
}
