package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// readLimit is many times the size of a report of 10,000 failing hosts.
const readLimit = 256 << 20

const howToMake = "make one with run --report FILE.json or report --format json"

var errForeign = errors.New("JSON, but not a tlsmedic report: " + howToMake)

// Read parses a JSON report, as tlsmedic wrote it or as an editor or
// PowerShell saved it, and cleans all its text.
func Read(in io.Reader) (Report, error) {
	decoded := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, readLimit+1))
	if err != nil {
		return Report{}, err
	}
	if err := checkVersion(data); err != nil {
		return Report{}, err
	}
	var r Report
	// The parser's errors are not passed on, since they quote the file.
	if json.Unmarshal(data, &r) != nil {
		return Report{}, errForeign
	}
	sanitize.Fields(&r)
	for i := range r.Hosts {
		r.Hosts[i].Health = r.Hosts[i].worst()
	}
	return r, nil
}

// checkVersion comes first, since a later version may have changed any other field.
func checkVersion(data []byte) error {
	data = bytes.TrimSpace(data)
	var head struct {
		Version int
		Hosts   json.RawMessage
	}
	err := json.Unmarshal(data, &head)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case len(data) == 0:
		return errors.New("empty, not a report: " + howToMake)
	case len(data) > readLimit:
		return fmt.Errorf("over %d MiB, too large for a report", readLimit>>20)
	case data[0] != '{':
		return errors.New("not a JSON report: " + howToMake)
	case malformed && json.NewDecoder(bytes.NewReader(data)).Decode(&head) == nil:
		return errors.New("more than one JSON report, or a history: " + howToMake)
	case malformed:
		return fmt.Errorf("the JSON is damaged or cut short, at line %d", 1+bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n")))
	case head.Version < 1 || head.Hosts == nil:
		return errForeign
	case head.Version > Version:
		return fmt.Errorf("a version %d report, and this tlsmedic reads version %d: upgrade tlsmedic", head.Version, Version)
	}
	return nil
}
