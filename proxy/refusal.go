package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A client that is refused may have sent more than was read. Closing on unread
// bytes would send a reset, which can overtake the refusal.
const (
	lingerTime  = 500 * time.Millisecond
	lingerLimit = 256 << 10
)

// A refusal is the proxy's own answer to a request. Its reason goes into the
// status line, which is all that most clients show of a refused CONNECT.
type refusal struct {
	status int
	reason string
	advice string
}

func (r *refusal) Error() string { return r.reason }

// refuse returns a refusal of the client, and records it.
func (s *Server) refuse(status int, why, detail string) *refusal {
	s.emit(inspect.Notice{Reason: why, Detail: detail})
	return &refusal{status: status, reason: why + ": " + detail}
}

// refusalFor turns the finding that explains a failure to connect into a 502, or a 504 for silence.
func refusalFor(f inspect.Finding) *refusal {
	status := http.StatusBadGateway
	if cause := f.Evidence.Cause; cause == inspect.CauseResolverSilent || cause == inspect.CauseUnreachable || cause == inspect.CauseSilent {
		status = http.StatusGatewayTimeout
	}
	return &refusal{status: status, reason: string(f.Kind) + ": " + f.Summary, advice: f.Advice}
}

// send answers the client and closes its connection.
func (r *refusal) send(client net.Conn) {
	defer client.Close()
	body := strings.TrimSpace("tlsmedic: "+r.reason+"\n"+r.advice) + "\n"
	challenge := ""
	if r.status == http.StatusProxyAuthRequired {
		challenge = "Proxy-Authenticate: Basic realm=\"tlsmedic\"\r\n"
	}
	client.SetDeadline(time.Now().Add(lingerTime))
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n%sContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		r.status, ascii(r.reason), challenge, len(body), body)
	if half, ok := client.(halfCloser); ok && half.CloseWrite() == nil {
		_, _ = io.CopyN(io.Discard, client, lingerLimit) // It ends when the client closes.
	}
}

// ascii spells text for a status line, which clients read as Latin-1 at best.
func ascii(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.NewReplacer("→", "->", "…", "...").Replace(text))
}
