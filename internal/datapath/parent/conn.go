package parent

import (
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A Conn is a connection to an HTTP parent, with one way to log in.
type Conn struct {
	net.Conn
	proxy  *Proxy
	target string
	step   step
	// exchange is a login by NTLM or Negotiate that is under way, and failure why there is none.
	exchange *Exchange
	failure  error
	// token is what the next request carries. Those schemes log the connection in, so it is sent once.
	token []byte
	// presented says that the last request carried a login, and not nothing or only the start of one.
	presented atomic.Bool
}

func (p *Proxy) open(ctx context.Context, at step, target string) (c *Conn, err error) {
	c = &Conn{proxy: p, target: target, step: at}
	if c.Conn, err = p.Dial(ctx); err != nil {
		return nil, err
	}
	if mechanism := c.method().mechanism; mechanism != "" {
		c.exchange, c.failure = p.identity.Start(ctx, mechanism)
	}
	if c.exchange != nil {
		c.token = c.exchange.Token
	}
	return c, nil
}

func (c *Conn) method() method { return c.proxy.methods[c.step.index] }

// Authorization returns the Proxy-Authorization of the next request, or "".
func (c *Conn) Authorization() string {
	scheme, token := c.method().scheme, c.token
	c.token = nil
	c.presented.Store(scheme == basicScheme || len(token) > 0 && !c.exchange.ExpectsChallenge())
	switch {
	case scheme == basicScheme:
		return Authorization(c.proxy.url)
	case len(token) > 0:
		return scheme + " " + base64.StdEncoding.EncodeToString(token)
	}
	return ""
}

// Accepted takes note that the parent has let the last request through.
func (c *Conn) Accepted() {
	c.release()
	if c.presented.Load() {
		c.proxy.refusals.accepted.Store(&c.proxy.methods[c.step.index])
	}
}

// A Retry says where a plain request that was answered with 407 can pass.
type Retry int

// The places for a retry.
const (
	Nowhere Retry = iota
	OnNewConnection
	// OnSameConnection follows a challenge, which the connection's next request answers.
	OnSameConnection
)

// Refused explains a 407 to a plain request.
func (c *Conn) Refused(reply *http.Response) (Retry, error) {
	unsent := &Error{Cause: inspect.CauseParentRefused, Detail: "407 to a request which could not be sent again with a login"}
	if c.answer(reply) {
		return OnSameConnection, unsent
	}
	if c.awaitsChallenge() {
		c.failure = errors.New("the proxy sent no challenge")
	}
	c.release()
	// A parent may want a login for only some of a connection's requests. One that had none says nothing of the method.
	if untried := c.method().mechanism != "" && !c.presented.Load() && c.failure == nil; !untried {
		if _, err := c.next(context.Background(), reply); err != nil {
			c.proxy.refusals.note(c.target, err)
			return Nowhere, err
		}
	}
	return OnNewConnection, unsent
}

func (c *Conn) awaitsChallenge() bool { return c.exchange != nil && c.exchange.ExpectsChallenge() }

// answer prepares the token that a reply's challenge asks for, and reports whether there is one.
func (c *Conn) answer(reply *http.Response) bool {
	if c.exchange == nil || reply.StatusCode != http.StatusProxyAuthRequired {
		return false
	}
	for _, header := range reply.Header.Values("Proxy-Authenticate") {
		for item := range strings.SplitSeq(header, ",") {
			scheme, encoded, _ := strings.Cut(strings.TrimSpace(item), " ")
			challenge, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
			if err == nil && len(challenge) > 0 && strings.EqualFold(scheme, c.method().scheme) && c.exchange.ExpectsChallenge() {
				c.failure = c.exchange.Answer(challenge)
				c.token = c.exchange.Token
				return c.failure == nil
			}
		}
	}
	return false
}

func (c *Conn) release() {
	if c.exchange != nil {
		c.exchange.Close()
		c.exchange = nil
	}
}

// connect sends a CONNECT, twice if the login has a challenge.
func (c *Conn) connect(ctx context.Context, head string) (reply, error) {
	defer c.release()
	first, challenged, err := c.begin(ctx, head)
	if err != nil || !challenged {
		return first, err
	}
	return c.ask(ctx, head)
}

// begin sends a request with no body. If the reply has a challenge, the connection is ready for the request that answers it.
func (c *Conn) begin(ctx context.Context, head string) (r reply, challenged bool, err error) {
	if r, err = c.ask(ctx, head); err != nil || !c.answer(r.Response) {
		return r, false, err
	}
	if !strings.HasPrefix(head, http.MethodHead+" ") {
		if err := c.within(ctx, func() error { return r.skipBody(c) }); err != nil {
			return reply{}, false, unreachable(ctx, "login", err)
		}
	}
	return r, true, nil
}

// ask completes the head of a request, and reads that of the reply.
func (c *Conn) ask(ctx context.Context, head string) (r reply, err error) {
	head += "User-Agent: tlsmedic\r\n"
	if c.exchange != nil {
		head += "Proxy-Connection: keep-alive\r\n"
	}
	if login := c.Authorization(); login != "" {
		head += "Proxy-Authorization: " + login + "\r\n"
	}
	err = c.within(ctx, func() error {
		if _, err := c.Write([]byte(head + "\r\n")); err != nil {
			return err
		}
		r.Response, r.rest, err = readReply(c)
		return err
	})
	if err != nil {
		method, _, _ := strings.Cut(head, " ")
		return reply{}, unreachable(ctx, method, err)
	}
	return r, nil
}

// within has ctx interrupt the reads and writes of do.
func (c *Conn) within(ctx context.Context, do func() error) error {
	release := context.AfterFunc(ctx, func() { c.SetDeadline(time.Unix(1, 0)) })
	err := do()
	if !release() && err == nil {
		return ctx.Err() // the deadline is set, or about to be, and has spoiled the connection
	}
	return err
}
