// Package http1 reads and writes HTTP/1 messages for a proxy that must change
// nothing. net/http refuses much that real clients and servers accept, and loses
// the order and case of fields. This package understands only where a message
// ends. Where even that is in doubt, it gives the bytes back in an [UnparsedError].
package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// HeadLimit bounds the head of a message, and its trailers.
const HeadLimit = 64 << 10

// Layout is the key under which a header keeps its names as they were spelt, in
// order. It is no valid field name, so it can clash with none.
const Layout = ":layout"

// verbatim starts an entry of the layout that is a whole line, and no field.
const verbatim = "\n"

// Why bytes could not be parsed. No error of this package quotes them.
var (
	ErrTooLong   = errors.New("the header is over 64 KiB")
	ErrMalformed = errors.New("this is not an HTTP/1 message with a clear end")
)

// An UnparsedError holds the bytes that were read of what could not be parsed.
type UnparsedError struct {
	Bytes string
	Err   error
}

func (e *UnparsedError) Error() string { return e.Err.Error() }

func (e *UnparsedError) Unwrap() error { return e.Err }

// readHead reads up to the first empty line. It stops early if the start is not
// plausible, since another protocol may never send one. It returns what it has consumed.
func readHead(r *bufio.Reader, plausible func(start []byte) bool) (string, error) {
	var head []byte
	for {
		if _, err := r.Peek(1); err != nil {
			if len(head) > 0 && errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return string(head), err
		}
		all, _ := r.Peek(r.Buffered())
		if head != nil {
			all = append(head, all...)
		}
		end, complete := headEnd(all, len(head))
		_, _ = r.Discard(end - len(head)) // These bytes are buffered.
		switch {
		case end > HeadLimit:
			return string(all[:end]), ErrTooLong
		case complete:
			return string(all[:end]), nil
		case !plausible(all):
			return string(all), ErrMalformed
		case head == nil:
			all = bytes.Clone(all)
		}
		head = all
	}
}

// headEnd returns the offset after the first empty line, which does not end before from.
func headEnd(data []byte, from int) (end int, complete bool) {
	for end = from; ; {
		next := bytes.IndexByte(data[end:], '\n')
		if next < 0 {
			return len(data), false
		}
		before := bytes.TrimSuffix(data[:end+next], []byte("\r"))
		end += next + 1
		if len(before) == 0 || before[len(before)-1] == '\n' {
			return end, true
		}
	}
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

// parseFields reads field lines. Odd says that some line is none, and is kept as
// it is. It fails for a line that a recipient might take for one that ends or routes the message.
func parseFields(text string) (header http.Header, odd, ok bool) {
	count := strings.Count(text, "\n")
	header = make(http.Header, count)
	layout, values := make([]string, 0, count), make([]string, count)
	last := ""
	for line, rest := cutLine(text); line != ""; line, rest = cutLine(rest) {
		name, value, isField := strings.Cut(line, ":")
		switch {
		case strings.Contains(line, "\r"):
			return nil, false, false
		case line[0] == ' ' || line[0] == '\t': // RFC 9112, section 5.2, has a proxy undo the folding.
			if last == "" || sensitive(last) {
				return nil, false, false
			}
			header[last][len(header[last])-1] += " " + trim(line)
			odd = true
		case isField && httpguts.ValidHeaderFieldName(name):
			last = http.CanonicalHeaderKey(name)
			if header[last] == nil {
				header[last], values = values[:0:1], values[1:]
			}
			header[last], layout = append(header[last], trim(value)), append(layout, name)
		case sensitive(http.CanonicalHeaderKey(strings.TrimFunc(name, notToken))):
			return nil, false, false
		default:
			layout, last, odd = append(layout, verbatim+line), "", true
		}
	}
	header[Layout] = layout
	return header, odd, true
}

func sensitive(name string) bool {
	return name == "Content-Length" || name == "Transfer-Encoding" || name == "Host" || name == "Proxy-Authorization"
}

func notToken(r rune) bool { return !httpguts.IsTokenRune(r) }

func trim(value string) string { return strings.Trim(value, " \t") }

// writeFields writes a header and the empty line after it: first what its layout
// names, then what has been added. Errors stay with w until it is flushed.
func writeFields(w *bufio.Writer, header http.Header) {
	written := map[string]int{Layout: len(header[Layout])}
	for _, name := range header[Layout] {
		if line, ok := strings.CutPrefix(name, verbatim); ok {
			writeLine(w, line)
			continue
		}
		key := http.CanonicalHeaderKey(name)
		if next := written[key]; next < len(header[key]) {
			writeLine(w, name, ": ", header[key][next])
			written[key]++
		}
	}
	for key, values := range header {
		for _, value := range values[written[key]:] {
			writeLine(w, key, ": ", value)
		}
	}
	writeLine(w)
}

func writeLine(w *bufio.Writer, parts ...string) {
	for _, part := range parts {
		_, _ = w.WriteString(part)
	}
	_, _ = w.WriteString("\r\n")
}
