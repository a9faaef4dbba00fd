package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
)

// A sizedBody has left bytes to go or, if that is negative, ends with its connection.
// It returns io.EOF with the last bytes.
type sizedBody struct {
	reader *bufio.Reader
	left   int64
}

func (b *sizedBody) Read(p []byte) (int, error) {
	switch {
	case b.left < 0:
		return b.reader.Read(p)
	case b.left == 0:
		return 0, io.EOF
	}
	n, err := b.reader.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	if b.left == 0 {
		return n, io.EOF
	}
	return n, unexpected(err)
}

func (*sizedBody) Close() error { return nil }

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A chunkedBody follows RFC 9112, section 7.1, and takes a bare LF for the end of a line, as curl does.
type chunkedBody struct {
	reader  *bufio.Reader
	trailer http.Header
	left    int64 // of the current chunk
	// The next line is the end of a chunk's data if inChunk is set, a trailer if inTrailer is, and else a size.
	inChunk, inTrailer bool
	err                error
}

// Read waits only while it has nothing to return.
func (b *chunkedBody) Read(p []byte) (n int, err error) {
	for b.err == nil && n < len(p) && (n == 0 || b.ready()) {
		if b.left == 0 {
			b.err = b.advance()
			continue
		}
		more, err := b.reader.Read(p[n : n+int(min(int64(len(p)-n), b.left))])
		n, b.left, b.err = n+more, b.left-int64(more), unexpected(err)
	}
	return n, b.err
}

// ready reports whether the next step needs only bytes that are buffered.
func (b *chunkedBody) ready() bool {
	buffered, _ := b.reader.Peek(b.reader.Buffered())
	switch {
	case b.left > 0:
		return len(buffered) > 0
	case b.inTrailer:
		_, complete := headEnd(buffered, 0)
		return complete
	}
	return bytes.IndexByte(buffered, '\n') >= 0
}

// advance reads what stands between two chunks' data, a line at a time.
func (b *chunkedBody) advance() error {
	if b.inTrailer {
		return b.readTrailer()
	}
	line, err := b.readLine()
	if err != nil {
		return err
	}
	if b.inChunk {
		b.inChunk = false
		if len(line) > 0 {
			return ErrMalformed
		}
		return nil
	}
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 16, 63)
	if err != nil {
		return ErrMalformed
	}
	b.left, b.inChunk, b.inTrailer = int64(size), size > 0, size == 0
	return nil
}

// readLine returns as much of a line as the reader's buffer holds. The rest can only be a chunk's extensions.
func (b *chunkedBody) readLine() ([]byte, error) {
	line, err := b.reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		line = bytes.Clone(line)
	}
	for size := 0; errors.Is(err, bufio.ErrBufferFull); size += b.reader.Size() {
		if size > HeadLimit {
			return nil, ErrMalformed
		}
		_, err = b.reader.ReadSlice('\n')
	}
	return bytes.TrimRight(line, "\r\n"), unexpected(err)
}

func (b *chunkedBody) readTrailer() error {
	fields, err := readHead(b.reader, func([]byte) bool { return true })
	if errors.Is(err, ErrTooLong) {
		return ErrMalformed
	} else if err != nil {
		return unexpected(err)
	}
	trailer, _, ok := parseFields(fields)
	if !ok {
		return ErrMalformed
	}
	if len(trailer[Layout]) > 0 {
		maps.Copy(b.trailer, trailer)
	}
	return io.EOF
}

func (*chunkedBody) Close() error { return nil }

// A chunk is framed where it lies, so that it leaves in one write. These leave room for the largest size's line, and for the line's end after the data.
const (
	chunkHead = len("ffffffff\r\n")
	chunkTail = len("\r\n")
)

// CopyBody writes a body through buffer, in chunks if chunked is set, and flushes whenever it may have to wait
// for more. Trailer is called after the last read. It returns the length, and the errors of body and of w apart.
func CopyBody(w *bufio.Writer, body io.Reader, buffer []byte, chunked bool, trailer func() http.Header) (length int64, readErr, writeErr error) {
	room := buffer
	if chunked {
		room = buffer[chunkHead : len(buffer)-chunkTail]
	}
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = body.Read(room)
		length += int64(n)
		data := room[:n]
		if chunked && n > 0 {
			size := strconv.FormatInt(int64(n), 16) + "\r\n"
			data = buffer[chunkHead-len(size) : chunkHead+n+chunkTail]
			copy(data, size)
			copy(data[len(data)-chunkTail:], "\r\n")
		}
		_, _ = w.Write(data)
		if chunked && errors.Is(readErr, io.EOF) {
			EndChunks(w, trailer())
		}
		writeErr = w.Flush()
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return length, readErr, writeErr
}

// EndChunks writes the last chunk and the trailer.
func EndChunks(w *bufio.Writer, trailer http.Header) {
	writeLine(w, "0")
	writeFields(w, trailer)
}
