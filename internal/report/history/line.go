package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// version is that of a line. Adding a field or a type of record does not change it.
const version = 1

// lineLimit is many times the longest record. A longer line is damage, and is skipped.
const lineLimit = 64 << 10

// A line holds one record, under the name of its type.
type line struct {
	Version   int                `json:"version"`
	Handshake *inspect.Handshake `json:"handshake,omitempty"`
	Finding   *inspect.Finding   `json:"finding,omitempty"`
	Transfer  *inspect.Transfer  `json:"transfer,omitempty"`
}

// findingPrefix tells a finding's line from others with no parsing.
const findingPrefix = `{"version":1,"finding":`

func encode(to *json.Encoder, record inspect.Record) {
	l := line{Version: version}
	switch r := record.(type) {
	case inspect.Handshake:
		l.Handshake = &r
	case inspect.Finding:
		l.Finding = &r
	case inspect.Transfer:
		l.Transfer = &r
	}
	// Only a year past 9999 cannot be encoded, and then nothing is written.
	_ = to.Encode(&l)
}

// decode returns no record for a line that is damaged, or of a type or version that it does not know.
func decode(text []byte) (record inspect.Record, when time.Time, lineVersion int) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil || l.Version != version {
		return nil, when, l.Version
	}
	sanitize.Fields(&l)
	switch {
	case l.Handshake != nil && l.Handshake.Host != "" && l.Handshake.Result != "":
		record, when = *l.Handshake, l.Handshake.Time
	case l.Finding != nil && l.Finding.Host != "" && l.Finding.Kind != "":
		record, when = *l.Finding, l.Finding.Time
	case l.Transfer != nil && l.Transfer.Host != "":
		record, when = *l.Transfer, l.Transfer.Time
	}
	return record, when, version
}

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
