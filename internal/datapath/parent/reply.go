package parent

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strconv"
	"strings"
)

// replyLimit is the limit that the proxy puts on its own clients' headers.
const replyLimit = 64 << 10

var (
	errNotHTTP = errors.New("the reply is not HTTP; check the proxy's scheme and port")
	errTooLong = errors.New("the reply's header is over 64 KiB")
)

// A reply is the head of one, and the bytes that were read past that.
type reply struct {
	*http.Response
	rest []byte
}

// bodyLimit is far above any proxy's page that asks for a login.
const bodyLimit = 1 << 20

// skipBody reads a reply to its end, so that conn can take another request.
func (r reply) skipBody(conn io.Reader) error {
	body := bufio.NewReader(io.LimitReader(io.MultiReader(bytes.NewReader(r.rest), conn), bodyLimit))
	if !strings.EqualFold(r.Header.Get("Transfer-Encoding"), "chunked") {
		length, _ := strconv.Atoi(r.Header.Get("Content-Length"))
		_, err := body.Discard(max(length, 0))
		return err
	}
	if _, err := io.Copy(io.Discard, httputil.NewChunkedReader(body)); err != nil {
		return err
	}
	_, err := textproto.NewReader(body).ReadMIMEHeader() // the trailer
	return err
}

// readReply reads the head of the final reply to a CONNECT, and returns the
// bytes that it read past it. [http.ReadResponse] will not do: it rejects
// framing headers that a client must ignore here (RFC 9110, section 9.3.6).
func readReply(r io.Reader) (resp *http.Response, rest []byte, err error) {
	limited := &io.LimitedReader{R: r, N: replyLimit}
	lines := bufio.NewReader(limited)
	for resp == nil || resp.StatusCode < http.StatusOK {
		if resp, err = readHead(lines); err != nil {
			if limited.N == 0 {
				err = errTooLong
			}
			return nil, nil, err
		}
	}
	if buffered, _ := lines.Peek(lines.Buffered()); len(buffered) > 0 {
		rest = bytes.Clone(buffered)
	}
	return resp, rest, nil
}

func readHead(lines *bufio.Reader) (*http.Response, error) {
	// Another protocol may never send a line's end, so judge by the first bytes.
	const prefix = "HTTP/"
	start, err := lines.Peek(len(prefix))
	if string(start) != prefix[:len(start)] {
		return nil, errNotHTTP
	}
	if err != nil {
		return nil, err
	}
	line, err := readLine(lines)
	if err != nil {
		return nil, err
	}
	_, status, _ := strings.Cut(line, " ")
	status = strings.TrimSpace(status)
	digits, _, _ := strings.Cut(status, " ")
	code, err := strconv.Atoi(digits)
	if err != nil || len(digits) != 3 || code < 100 {
		return nil, errNotHTTP
	}
	resp := &http.Response{Status: status, StatusCode: code, Header: http.Header{}, Request: &http.Request{Method: http.MethodConnect}}
	for {
		if line, err = readLine(lines); err != nil || line == "" {
			return resp, err
		}
		name, value, _ := strings.Cut(line, ":")
		resp.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
}

func readLine(lines *bufio.Reader) (string, error) {
	line, err := lines.ReadString('\n')
	return strings.TrimRight(line, "\r\n"), err
}
