package run

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// clientProxies gives the proxy a further port for each proxy that a single client, such
// as git, was given. What arrives there goes on through that proxy, so every client keeps its route.
type clientProxies struct {
	host string
	// through returns the routes that lead through a proxy.
	through func(proxyURL string) (egress.Parents, error)
	ports   []clientPort
	serving sync.WaitGroup
}

type clientPort struct {
	proxyURL string
	listener net.Listener
	parents  egress.Parents
}

func (p clientPort) number() string {
	_, port, _ := net.SplitHostPort(p.listener.Addr().String())
	return port
}

// portVia is [environ.Plan.PortVia].
func (c *clientProxies) portVia(proxyURL string) (string, error) {
	for _, port := range c.ports {
		if port.proxyURL == proxyURL {
			return port.number(), nil
		}
	}
	parents, err := c.through(proxyURL)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(c.host, "0"))
	if err != nil {
		return "", err
	}
	port := clientPort{proxyURL, listener, parents}
	c.ports = append(c.ports, port)
	return port.number(), nil
}

// route makes config choose parents by the port that a client came to.
func (c *clientProxies) route(config *proxy.Config) {
	if len(c.ports) == 0 {
		return
	}
	usual := config.Parents
	config.Parents = func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error) {
		parents := usual
		local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
		for _, port := range c.ports {
			if local != nil && local.String() == port.listener.Addr().String() {
				parents = port.parents
			}
		}
		if parents == nil {
			return nil, nil
		}
		return parents(ctx, scheme, target)
	}
}

func (c *clientProxies) serve(server *proxy.Server) {
	for _, port := range c.ports {
		c.serving.Go(func() { _ = server.Serve(port.listener) }) // It ends with Shutdown or close.
	}
}

func (c *clientProxies) close() {
	for _, port := range c.ports {
		port.listener.Close()
	}
	c.serving.Wait()
}
