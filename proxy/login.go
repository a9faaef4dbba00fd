package proxy

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/relay"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
)

// answerTime is how long a client has to come back with a login, before the parent's demand for one is a fault.
const answerTime = time.Second

const notLent = "this proxy lends its login and its link only to its own user; serve shares them under --allow-from or --auth-file"

// chooseLogin decides whose login the route's parents get: this proxy's, the client's, or none.
func (s *Server) chooseLogin(req *http.Request, c *client, route *dial.Route) *refusal {
	if route.MayLogIn() && c.terms.Stranger() {
		if route.UsesLink() {
			return s.refuse(http.StatusForbidden, "forbidden", notLent)
		}
		route.WithholdLogins()
	}
	// A login that this proxy has not asked for is meant for the one that the client had before.
	first := route.Parents[0]
	c.logsIn = first != nil && s.config.Authenticate == nil && !route.HasLogin()
	if !c.logsIn {
		return nil
	}
	if req.Header.Get("Proxy-Authorization") != "" {
		s.challenges.answered(route.Target)
	}
	if user, password, _ := proxyLogin(req); password != "" {
		route.LendLogin(url.UserPassword(user, password))
	}
	return nil
}

// failed is [Server.unreachable], except that a client which has its own login is given the parent's demand for one.
func (s *Server) failed(c *client, failure *probe.Failure, took time.Duration) *refusal {
	if !c.logsIn || failure.Challenges == nil {
		return s.unreachable(failure, took)
	}
	failure.Fault.Evidence.ProxyStatus = http.StatusProxyAuthRequired
	refused, report := refusalFor(probe.Complete(failure.Path, failure.Fault)), func() { s.unreachable(failure, took) }
	if failure.Path.Anonymous {
		refused, report = &refusal{reason: "forbidden: " + notLent}, func() { s.refuse(http.StatusForbidden, "forbidden", notLent) }
	}
	refused.status, refused.challenges = http.StatusProxyAuthRequired, failure.Challenges
	s.challenges.begin(failure.Path.Target, report)
	return refused
}

// speaksToParent reports whether a request logs in by a scheme that cannot be lent, such as NTLM or Digest.
// With a list of allowed targets it may not, since the connection's later requests would pass unseen.
func (c *clientConn) speaksToParent(req *http.Request, route dial.Route) bool {
	_, _, basic := proxyLogin(req)
	return c.client.logsIn && !basic && req.Header.Get("Proxy-Authorization") != "" && c.server.config.AllowTo == nil &&
		slices.Contains([]string{"http", "https"}, route.Parents[0].Scheme)
}

// joinParent leaves the connection to the client and its parent, from req on.
func (c *clientConn) joinParent(req *http.Request, route dial.Route) {
	s, path := c.server, route.First()
	parent, err := s.dialer.DialParent(req.Context(), path)
	if err != nil {
		found := s.diagnoser.FaultOf(path, probe.Contact{Symptom: dial.SymptomOf(err, false)})
		c.refuse(s.unreachable(&probe.Failure{Path: path, Fault: found, Result: inspect.ResultConnectFailed}, 0))
		return
	}
	w := bufio.NewWriter(parent)
	http1.WriteRequestHead(w, req.Method, req.RequestURI, req.Proto, req.Header)
	_, _ = w.Write(c.takeOver())
	_ = w.Flush() // The relay meets the same error.
	s.relay.Start(c.conn, parent, relay.Unwatched(c.client.done))
}

// challenges holds back the findings of a parent's 407s. Many clients log in only after one, which is no fault.
type challenges struct {
	diagnoser *probe.Diagnoser
	open      *ttl.Map[inspect.Target, challenge]
}

// A challenge is cancelled by an answer, and otherwise runs out.
type challenge struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func newChallenges(diagnoser *probe.Diagnoser) *challenges {
	return &challenges{diagnoser, ttl.New[inspect.Target, challenge]()}
}

// begin is called before a client gets a 407. Unless that is answered in time, it calls report.
func (cs *challenges) begin(target inspect.Target, report func()) {
	var ctx context.Context
	cs.open.Update(target, answerTime, func(c *challenge) {
		if c.ctx == nil || c.ctx.Err() != nil {
			c.ctx, c.cancel = context.WithTimeout(context.Background(), answerTime)
		}
		ctx = c.ctx
	})
	cs.diagnoser.Later(func() {
		if <-ctx.Done(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			report()
		}
	})
}

func (cs *challenges) answered(target inspect.Target) {
	if c, ok := cs.open.Get(target); ok {
		c.cancel()
	}
}
