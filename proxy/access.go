package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// runField names the run of tlsmedic that a request comes from. See [Config.RunObserver].
const runField = "Tlsmedic-Run"

// A client is who is at the other end of a connection.
type client struct {
	address  netip.Addr
	admitted bool
	terms    Terms
	// done gives up its place in the count. The connection's last owner calls it.
	done func()
	// logsIn says that this proxy has no login for the parents of its latest request, so that one of the client's is for them.
	logsIn bool
	// collected says that the records of its latest request go to its run's observer.
	collected bool
	// probe says that it is another tlsmedic's look at a certificate, over a link.
	probe bool
	// observe, if not nil, sees its records too. It must not block.
	observe func(inspect.Record)
}

// admit counts a new client, unless there are too many.
func (s *Server) admit(from net.Addr, terms Terms) *client {
	c := &client{address: addressOf(from).Addr(), terms: terms.withDefaults(), done: sync.OnceFunc(s.clients.Done)}
	c.admitted = s.clients.Add(1) <= s.config.MaxConnections
	if !c.admitted {
		c.done()
	}
	return c
}

func addressOf(end net.Addr) (address netip.AddrPort) {
	if socket, ok := end.(interface{ AddrPort() netip.AddrPort }); ok {
		address = socket.AddrPort()
	}
	return netip.AddrPortFrom(address.Addr().Unmap().WithZone(""), address.Port())
}

// vet applies the rules on who may use the proxy.
func (s *Server) vet(req *http.Request, c *client) *refusal {
	config := &s.config
	switch {
	case !c.admitted:
		return s.refuse(http.StatusServiceUnavailable, "too_many_connections",
			fmt.Sprintf("%d clients are connected; raise --max-connections or add an instance", config.MaxConnections))
	case len(config.AllowFrom) > 0 && !slices.ContainsFunc(config.AllowFrom, func(network netip.Prefix) bool { return network.Contains(c.address) }):
		return s.refuse(http.StatusForbidden, "forbidden", c.address.String()+" is outside --allow-from")
	case config.Authenticate != nil && !authentic(req, config.Authenticate) && !c.terms.LoggedIn():
		refused := s.refuse(http.StatusProxyAuthRequired, "unauthenticated", "put a user and password from --auth-file into the proxy's URL")
		refused.challenges = []string{`Basic realm="tlsmedic"`}
		return refused
	}
	return nil
}

func authentic(req *http.Request, check func(user, password string) bool) bool {
	user, password, ok := proxyLogin(req)
	return ok && check(user, password)
}

func proxyLogin(req *http.Request) (user, password string, ok bool) {
	login := http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}
	return login.BasicAuth()
}

// route returns where a CONNECT or a plain request goes, if its client may go there. This is the one time that its parents are decided.
func (s *Server) route(req *http.Request, c *client) (route dial.Route, refused *refusal) {
	if refused := s.vet(req, c); refused != nil {
		return route, refused
	}
	route, err := routeOf(req)
	switch {
	case err != nil:
		return route, s.refuse(http.StatusBadRequest, "bad_request", err.Error())
	case s.config.AllowTo != nil && !s.config.AllowTo(route.Target):
		return route, s.refuse(http.StatusForbidden, "forbidden", route.Target.HostPort()+" is outside --allow-to")
	}
	route.Emit = s.emitterFor(req, c)
	detour, err := c.terms.Detour(req, route.Target)
	if err != nil {
		return route, s.refuse(http.StatusForbidden, "forbidden", err.Error())
	}
	if detour.Parents == nil {
		detour.Parents = s.config.Parents
	}
	if err := s.dialer.Plan(req.Context(), &route, detour.Parents); err != nil {
		return route, s.unreachable(s.planFailure(route, err), 0)
	}
	route.Addresses = detour.Addresses
	refused = s.chooseLogin(req, c, &route)
	return route, refused
}

var errNotProxyRequest = errors.New("this port is a proxy, for HTTPS_PROXY; the live page and /metrics are on the admin listener")

var defaultPorts = map[string]int{"": 443, "http": 80, "ws": 80, "https": 443}

func routeOf(req *http.Request) (route dial.Route, err error) {
	port, known := defaultPorts[req.URL.Scheme]
	if !known {
		return route, errNotProxyRequest
	}
	route.Absolute, route.Plain = hostname.Absolute(req.URL.Host), port == 80
	route.Target.Host, route.Target.Port, err = hostname.Split(req.URL.Host)
	if route.Target.Port == 0 {
		route.Target.Port = port
	}
	return route, err
}

// emitterFor returns what takes the records of a request. They name the client, unless that is on this machine.
func (s *Server) emitterFor(req *http.Request, c *client) func(inspect.Record) {
	emit := s.events.Emit
	c.collected = false
	id, probe := parent.ParseRun(req.Header.Get(runField))
	req.Header.Del(runField)
	if id != "" && s.config.RunObserver != nil {
		if observer := s.config.RunObserver(id); observer != nil {
			emit, c.collected = s.events.Divert(observer), true
		}
	}
	if c.probe || probe && c.collected { // The connection that it stands for has records of its own.
		return func(inspect.Record) {}
	}
	if own := emit; c.observe != nil {
		emit = func(record inspect.Record) {
			own(record)
			c.observe(record)
		}
	}
	if !c.address.IsValid() || c.address.IsLoopback() {
		return emit
	}
	address := c.address.String()
	return func(record inspect.Record) {
		switch r := record.(type) {
		case inspect.Fault:
			r.Client = address
			record = r
		case inspect.Transfer:
			r.Client = address
			record = r
		}
		emit(record)
	}
}
