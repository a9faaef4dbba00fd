package rig

import (
	"context"
	"errors"
	"net/url"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// A Gateway is a proxy that also takes protected links, at the end of a path that can be damaged.
type Gateway struct {
	*Proxy
	Path *lab.DatagramPath

	keys   func() ([]byte, error)
	linked chan error
}

// StartGateway is [Start] with a new key and a listener for links. The caller must stop it, after its clients.
func StartGateway(l *lab.Lab, config proxy.Config, intercept ...string) (*Gateway, error) {
	key := link.NewKey()
	config.LinkKeys = func() ([]byte, error) { return key, nil }
	p, err := Start(l, config, intercept...)
	if err != nil {
		return nil, err
	}
	socket := lab.ListenUDP()
	g := &Gateway{Proxy: p, Path: l.NewDatagramPath(socket.LocalAddr()), keys: config.LinkKeys, linked: make(chan error, 1)}
	go func() { g.linked <- g.ServeLink(socket) }()
	return g, nil
}

// Client returns config with g as its one parent.
func (g *Gateway) Client(config proxy.Config) proxy.Config {
	config.LinkKeys = g.keys
	config.Parents = func(context.Context, string, inspect.Target) ([]*url.URL, error) {
		return []*url.URL{{Scheme: link.Scheme, Host: g.Path.Addr.String()}}, nil
	}
	return config
}

// Stop ends the gateway.
func (g *Gateway) Stop() error { return errors.Join(g.Proxy.Stop(), <-g.linked) }
