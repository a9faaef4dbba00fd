package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

func readerOf(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

func TestWhereAReplyEnds(t *testing.T) {
	const ok, next = "HTTP/1.1 200 OK\r\n", "NEXT"
	for text, want := range map[string]struct {
		body string
		last bool
		err  error
	}{
		ok + "Content-Length: 2\r\n\r\nhi":                                  {body: "hi"},
		ok + "Content-Length: 2, 2\r\n\r\nhi":                               {body: "hi", last: true},
		ok + "Connection: a, Close\r\nContent-Length: 2\r\n\r\nhi":          {body: "hi", last: true},
		ok + "X: a\r\n b\r\nContent-Length: 2\r\n\r\nhi":                    {body: "hi", last: true},
		ok + "Transfer-Encoding: chunked\n\n1;a\nh\n1 \r\ni\r\n0\nT: 1\n\n": {body: "hi"},
		ok + "\r\nhi": {body: "hi" + next, last: true},
		"HTTP/1.1 204 None\r\nContent-Length: 2\r\n\r\n":                           {},
		"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi":                           {body: "hi", last: true},
		"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi": {body: "hi"},

		ok + "Content-Length: 9\r\n\r\nhi":                          {body: "hi" + next, err: io.ErrUnexpectedEOF},
		ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n":   {body: "hi", err: io.ErrUnexpectedEOF},
		ok + "Transfer-Encoding: chunked\r\n\r\n1\r\nhi\r\n":        {body: "h", err: ErrMalformed},
		ok + "Transfer-Encoding: chunked\r\n\r\n-1\r\n":             {err: ErrMalformed},
		ok + "Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n\r\n\r\n": {body: "h", err: ErrMalformed},
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			reader := bufio.NewReader(wrap(strings.NewReader(text + next)))
			reply, err := ReadResponse(reader, &http.Request{Method: http.MethodGet})
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			body, err := io.ReadAll(reply.Body)
			rest, _ := io.ReadAll(reader)
			if string(body) != want.body || reply.Close != want.last || !errors.Is(err, want.err) || err == nil && !strings.HasSuffix(string(body)+string(rest), next) {
				t.Errorf("%q: %q and then %q, last %v, %v", text, body, rest, reply.Close, err)
			}
		}
	}
}

func TestTargets(t *testing.T) {
	for target, want := range map[string][3]string{
		"/a%?b":                       {"", "", "/a%?b"},
		"/?":                          {"", "", "/?"},
		"/go?to=http://b.test/":       {"", "", "/go?to=http://b.test/"},
		"HTTP://u:p@a.test:81//b%2f?": {"http", "a.test:81", "//b%2f?"},
		"http://a.test?b@c":           {"http", "a.test", "/?b@c"},
		"http://[::1]":                {"http", "[::1]", "/"},
	} {
		req, err := ReadRequest(readerOf("\r\nGET " + target + " HTTP/1.1\r\n\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		if got := [3]string{req.URL.Scheme, req.URL.Host, OriginForm(req.URL)}; got != want {
			t.Errorf("%s: %q, want %q", target, got, want)
		}
	}
}

func rewritten(write func(*bufio.Writer), body io.Reader, chunked bool, trailer http.Header) (text string, whole bool) {
	var out bytes.Buffer
	w := bufio.NewWriter(&out)
	write(w)
	if body == nil {
		body = http.NoBody
	}
	_, err, _ := CopyBody(w, body, make([]byte, 20), chunked, func() http.Header { return trailer })
	return out.String(), err == nil
}

// givenBack fails unless err is not an UnparsedError, or that and the reader still hold all of text.
func givenBack(t *testing.T, text string, reader io.Reader, err error) {
	if unparsed, ok := errors.AsType[*UnparsedError](err); ok {
		rest, _ := io.ReadAll(reader)
		if strings.TrimLeft(unparsed.Bytes+string(rest), "\r\n") != strings.TrimLeft(text, "\r\n") {
			t.Errorf("%q came back as %q and %q", text, unparsed.Bytes, rest)
		}
	}
}

// A request is given back byte for byte, or passed on so that net/http, if it takes it, finds the same end.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "POST /% HTTP/1.0\nContent-Length: 1,1\nodd\n\nab", "\x16\x03\x01",
		"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nhi\r\n0\r\nT: 1\r\n\r\nGET", "GET / HTTP/1.1\r\nA: b\r\n c\r\n\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reader := readerOf(text)
		req, err := ReadRequest(reader)
		if err != nil {
			givenBack(t, text, reader, err)
			return
		}
		out, whole := rewritten(func(w *bufio.Writer) { WriteRequestHead(w, req.Method, req.RequestURI, req.Proto, req.Header) }, req.Body, req.ContentLength < 0, req.Trailer)
		strict := readerOf(out)
		if theirs, err := http.ReadRequest(strict); whole && err == nil {
			if _, err := io.Copy(io.Discard, theirs.Body); err == nil && strict.Buffered() > 0 || theirs.ContentLength != req.ContentLength {
				t.Errorf("net/http ends %q elsewhere", out)
			}
		}
	})
}

// A reply is given back byte for byte, or passed on so that it reads the same again.
func FuzzResponse(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nb: 1\r\nA: 2\r\nB: 3\r\n\r\nrest", "HTTP/1.1 101 Go\r\n\r\nbytes", "ICY 200 OK\r\n",
		"HTTP/1.1 200\nTransfer-Encoding: chunked\n\n1\nh\n0\n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reader, req := readerOf(text), &http.Request{Method: http.MethodGet}
		reply, err := ReadResponse(reader, req)
		if err != nil {
			givenBack(t, text, reader, err)
			return
		}
		var body bytes.Buffer
		out, whole := rewritten(func(w *bufio.Writer) { WriteResponseHead(w, reply) }, io.TeeReader(reply.Body, &body), reply.TransferEncoding != nil, reply.Trailer)
		again, err := ReadResponse(readerOf(out), req)
		if errors.Is(err, ErrTooLong) {
			return
		} else if err != nil {
			t.Fatalf("%q: %v", out, err)
		}
		got, err := io.ReadAll(again.Body)
		if (err == nil) != whole || !bytes.Equal(got, body.Bytes()) || again.StatusCode != reply.StatusCode || !reflect.DeepEqual(again.Header[Layout], reply.Header[Layout]) {
			t.Errorf("%q became %q", text, out)
		}
	})
}
