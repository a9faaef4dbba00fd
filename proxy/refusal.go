package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/steer"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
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
	// finding is why the target could not be reached, if that is the reason.
	finding *inspect.Finding
	// challenges are the Proxy-Authenticate fields of a 407.
	challenges []string
}

// refuse returns a refusal of the client, and records it.
func (s *Server) refuse(status int, why, detail string) *refusal {
	s.events.Emit(inspect.Notice{Reason: why, Detail: detail})
	return &refusal{status: status, reason: why + ": " + detail}
}

// forbidden returns the refusal for an address that the guard objects to, if err is that.
func (s *Server) forbidden(err error) *refusal {
	if objection, ok := errors.AsType[*steer.ForbiddenError](err); ok {
		return s.refuse(http.StatusForbidden, "forbidden", objection.Detail)
	}
	return nil
}

// unreachable records a target that could not be reached, and returns the refusal that explains it.
func (s *Server) unreachable(failed *probe.Failure, took time.Duration) *refusal {
	path, found := failed.Path, failed.Fault
	found.Evidence.ProxyStatus = cmp.Or(found.Evidence.ProxyStatus, probe.Status(found))
	if s.ctx.Err() != nil { // It was we who gave up.
		return refusalFor(probe.Complete(path, found))
	}
	if !path.Plain {
		path.Emit(inspect.Handshake{Time: time.Now(), Target: path.Target, Result: failed.Result, Address: found.Evidence.Address, Duration: took})
	}
	return refusalFor(s.diagnoser.Report(path, found))
}

// planFailure explains a route whose parents could not be decided.
func (s *Server) planFailure(route dial.Route, err error) *probe.Failure {
	path := route.Via(nil)
	return &probe.Failure{Path: path, Fault: s.diagnoser.FaultOf(path, probe.Contact{Symptom: dial.SymptomOf(err, false)}), Result: inspect.ResultConnectFailed}
}

func refusalFor(f inspect.Fault) *refusal {
	found := judge.Alone(f)
	return &refusal{status: probe.Status(f), reason: string(f.Kind) + ": " + found.Summary, finding: &found}
}

// answer accepts a CONNECT, or sends the refusal of any request and closes the connection.
func (c *clientConn) answer(r *refusal) error {
	fields := ""
	if c.client.collected {
		fields = "Tlsmedic-Collector: 1\r\n"
	}
	if r == nil {
		_, err := io.WriteString(c.conn, "HTTP/1.1 200 Connection established\r\n"+fields+"\r\n")
		return err
	}
	defer c.conn.Close()
	body := "tlsmedic: " + r.reason + "\n"
	if r.finding != nil {
		body += r.finding.Advice + "\n"
	}
	for _, challenge := range r.challenges {
		fields += "Proxy-Authenticate: " + ascii(challenge) + "\r\n"
	}
	c.conn.SetWriteDeadline(time.Now().Add(lingerTime))
	_, err := fmt.Fprintf(c.conn, "HTTP/1.1 %d %s\r\n%sContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		r.status, ascii(r.reason), fields, len(body), body)
	linger(c.conn)
	return err
}

func (c *clientConn) refuse(r *refusal) { _ = c.answer(r) } // The connection ends either way.

// linger waits briefly for the client to close.
func linger(client net.Conn) {
	client.SetReadDeadline(time.Now().Add(lingerTime))
	if socket.CloseWrite(client) == nil {
		_, _ = io.CopyN(io.Discard, client, lingerLimit)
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
