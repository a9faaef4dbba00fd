package parent

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http/httpguts"
)

func TestRepliesOfRealProxies(t *testing.T) {
	for _, head := range []string{
		"HTTP/1.0 200 Connection established\r\nProxy-agent: x\r\n\r\n",
		"HTTP/1.1 200\n\n",
		"HTTP/1.1  200  OK\r\nTransfer-Encoding: identity\r\nContent-Length: -1\r\nno colon\r\n\r\n",
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n",
	} {
		resp, rest, err := readReply(strings.NewReader(head + "SSH-2.0\r\n"))
		if err != nil || resp.StatusCode != http.StatusOK || string(rest) != "SSH-2.0\r\n" {
			t.Errorf("%q: %v, %q, %v", head, resp, rest, err)
		}
	}
}

// However the bytes are split, the reply is the same, and so is what follows it.
func FuzzReadReply(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nA: b\r\n\r\nearly")
	f.Add("HTTP/1.1 103\n\nHTTP/1.1 407 x\n\n\n")
	f.Add("HTT")
	f.Fuzz(func(t *testing.T, input string) {
		read := func(r io.Reader) (status, after string) {
			resp, early, err := readReply(r)
			if err != nil {
				return "", ""
			}
			late, _ := io.ReadAll(r)
			return resp.Status, string(early) + string(late)
		}
		status, after := read(strings.NewReader(input))
		slowStatus, slowAfter := read(iotest.OneByteReader(strings.NewReader(input)))
		if status != slowStatus || after != slowAfter || !strings.HasSuffix(input, after) {
			t.Errorf("%q then %q, but byte by byte %q then %q", status, after, slowStatus, slowAfter)
		}
	})
}

// A scheme is always a token, and no realm can add or hide one.
func FuzzSchemes(f *testing.F) {
	f.Add(`a", Basic realm="b`)
	f.Add(`\`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, scheme := range schemes([]string{text}) {
			if !httpguts.ValidHeaderFieldName(scheme) {
				t.Errorf("%q is no token", scheme)
			}
		}
		realm := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		if got := schemes([]string{`Digest realm="` + realm + `", qop=auth, NTLM`}); !slices.Equal(got, []string{"Digest", "NTLM"}) {
			t.Errorf("got %q", got)
		}
	})
}
