package forward

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

// After an upgrade, or a message that cannot be parsed, a connection is only bytes.
// They pass unchanged, nothing is ever repeated, and the origin's connection serves nobody else.

var errNextRequest = errors.New("the client has sent a request behind a reply with no clear end")

// passRaw serves the connection to its end, from the head of reply on.
func (c *http1Client) passRaw(reply *resume.Reply) (received int64, err error) {
	fromOrigin, fromClient := io.Reader(reply.Raw), io.Reader(&afterRequest{client: c})
	if c.plain && reply.StatusCode != http.StatusSwitchingProtocols {
		// The client's next request may be for another host, so it must take a new connection.
		fromOrigin, fromClient = closing(fromOrigin), refuseAny{fromClient}
	}
	return c.splice(reply.Raw, fromOrigin, fromClient, func(err error) { c.reportDamage(reply.Path, probe.AddressText(reply.Address), err) })
}

// splice copies both ways until both sides have finished, or either has failed. It tells broke why the origin did.
func (c *http1Client) splice(origin io.WriteCloser, fromOrigin, fromClient io.Reader, broke func(error)) (received int64, err error) {
	defer context.AfterFunc(c.ctx, func() { origin.Close() })()
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		source := &trackedReader{Reader: fromClient}
		_, _ = io.Copy(origin, source) // If the origin is gone, the other direction finds out why.
		if errors.Is(source.err, io.EOF) {
			_ = socket.CloseWrite(origin)
		} else if source.err != nil {
			c.left()
		}
	}()
	source := &trackedReader{Reader: fromOrigin}
	received, err = io.Copy(struct{ io.Writer }{c.conn}, source)
	if err == nil {
		_ = socket.CloseWrite(c.conn)
	} else {
		broke(source.err)
		c.left()
	}
	<-uploaded
	return received, err
}

func (c *http1Client) reportDamage(path dial.Path, address string, err error) {
	if err == nil {
		return
	}
	if symptom := inspect.Classify(err); symptom.Damaged() {
		c.forwarder.config.Diagnoser.ReportTransfer(path, inspect.Fault{
			Kind:     inspect.BadRecordMAC,
			Evidence: inspect.Evidence{Address: address, Cause: symptom.Cause, Direction: symptom.Direction, Obstacle: inspect.ObstacleStream},
		})
	}
}

// A trackedReader keeps its error, which io.Copy does not tell from the writer's.
type trackedReader struct {
	io.Reader
	err error
}

func (r *trackedReader) Read(p []byte) (n int, err error) {
	n, r.err = r.Reader.Read(p)
	return n, r.err
}

// afterRequest reads what the client sends once its request has ended.
type afterRequest struct {
	client *http1Client
	begun  bool
}

func (r *afterRequest) Read(p []byte) (int, error) {
	c := r.client
	if !r.begun {
		r.begun = true
		if c.upload != nil {
			select {
			case <-c.upload.done:
			case <-c.halfClosed.Done():
				return 0, io.EOF
			case <-c.ctx.Done():
				return 0, c.ctx.Err()
			}
		}
		c.watching = !c.watcher.Stop()
		if err := c.nextByte(); err != nil {
			return 0, err
		}
	}
	return c.reader.Read(p)
}

type refuseAny struct{ io.Reader }

func (r refuseAny) Read(p []byte) (int, error) {
	if n, err := r.Reader.Read(p); n == 0 {
		return 0, err
	}
	return 0, errNextRequest
}

// closing adds "Connection: close" to a reply that starts as HTTP does.
func closing(reply io.Reader) io.Reader {
	lines := bufio.NewReader(reply)
	_, _ = lines.Peek(1) // The bytes that could not be parsed are at hand.
	start, _ := lines.Peek(lines.Buffered())
	line, _, whole := strings.Cut(string(start), "\n")
	if !whole || !strings.HasPrefix(line, "HTTP/") {
		return lines
	}
	_, _ = lines.Discard(len(line) + 1) // It is buffered.
	return io.MultiReader(strings.NewReader(line+"\nConnection: close\r\n"), lines)
}
