package run

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// wayLimit bounds the proxies that a command's scripts can name. It is far more than any does.
const wayLimit = 64

// ports are a run's listeners. The common variables lead to the first. Each further one is for a proxy that a
// single client, such as git, was given, and what arrives there goes on through that. So every client keeps its route.
type ports struct {
	// user is the environment as the user had it.
	user environ.Env
	// through returns the way through a proxy or, for "", none.
	through func(proxyURL string) (egress.Parents, error)
	serving sync.WaitGroup

	mu     sync.Mutex
	all    []port
	ways   map[string]egress.Parents
	server *proxy.Server
}

type port struct {
	listener net.Listener
	parent   string
}

func (p port) address() *net.TCPAddr { return p.listener.Addr().(*net.TCPAddr) }

func newPorts(j Job, all ...port) *ports {
	return &ports{user: j.Env, through: j.Through, all: all, ways: map[string]egress.Parents{}}
}

// plan returns one that leads to the first port.
func (ps *ports) plan() environ.Plan {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	first := ps.all[0].address()
	return environ.Plan{Host: first.IP.String(), Port: strconv.Itoa(first.Port), PortVia: ps.portVia}
}

// portVia is [environ.Plan.PortVia].
func (ps *ports) portVia(parent string) (string, error) {
	if _, err := ps.way(parent); err != nil {
		return "", err
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if i := slices.IndexFunc(ps.all[1:], func(p port) bool { return p.parent == parent }); i >= 0 {
		return strconv.Itoa(ps.all[1+i].address().Port), nil
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(ps.all[0].address().IP.String(), "0"))
	if err != nil {
		return "", err
	}
	added := port{listener, parent}
	if ps.all = append(ps.all, added); ps.server != nil {
		ps.start(added)
	}
	return strconv.Itoa(added.address().Port), nil
}

func (ps *ports) way(parent string) (egress.Parents, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if way, known := ps.ways[parent]; known {
		return way, nil
	}
	way, err := ps.through(parent)
	if err != nil {
		return nil, fmt.Errorf("this client's own proxy cannot be used: %w", err)
	}
	if way == nil {
		way = func(context.Context, string, inspect.Target) ([]*url.URL, error) { return nil, nil }
	}
	if len(ps.ways) < wayLimit {
		ps.ways[parent] = way
	}
	return way, nil
}

// parents is [app.Command.Parents].
func (ps *ports) parents(req *http.Request, number uint16, env environ.Env) (egress.Parents, error) {
	if own, ok := ps.ownParent(number); ok {
		return ps.way(own)
	}
	scheme, agent := "https", req.Header.Get("User-Agent")
	if req.URL.Scheme == "http" {
		scheme = "http"
	}
	if plan := ps.plan(); env.ProxyFor("curl", scheme) == plan.URL() {
		env, agent = plan.Beneath(env, ps.user), "curl"
	} else {
		env = ps.user
	}
	if wanted := env.ProxyFor(agent, scheme); wanted != "" || ps.user.ProxyFor("", scheme) != "" {
		return ps.way(wanted)
	}
	return nil, nil // The system's settings may have a say.
}

func (ps *ports) ownParent(number uint16) (string, bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.all[1:] {
		if p.address().Port == int(number) {
			return p.parent, true
		}
	}
	return "", false
}

func (ps *ports) serve(server *proxy.Server) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.server = server
	for _, p := range ps.all {
		ps.start(p)
	}
}

func (ps *ports) start(p port) {
	ps.serving.Go(func() { _ = ps.server.Serve(p.listener) }) // It ends with Shutdown or close.
}

// close returns once nothing is accepted any more.
func (ps *ports) close() {
	for _, p := range ps.all {
		p.listener.Close()
	}
	ps.serving.Wait()
}

// has reports whether a destination is one of the ports.
func (ps *ports) has(target inspect.Target) bool {
	return slices.ContainsFunc(ps.all, func(p port) bool { return p.address().String() == target.HostPort() })
}
