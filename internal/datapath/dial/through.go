package dial

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
)

const (
	// leastShare is the time that each of a parent's addresses gets, however many it has.
	leastShare = 1500 * time.Millisecond
	// proxyLimit is far above the parents of any network. It bounds what a PAC file that makes names up can cost.
	proxyLimit = 256
)

// through connects by the path's parent, whatever its kind.
func (d *Dialer) through(ctx context.Context, path Path, address netip.Addr) (conn Conn, err error) {
	target := inspect.Target{Host: path.Name(), Port: path.Target.Port}
	if address.IsValid() {
		target.Host = address.String()
	}
	if path.Parent.Scheme == link.Scheme {
		return d.throughLink(ctx, path, target.HostPort())
	}
	proxy := d.proxy(path)
	if path.Parent != path.Parents[len(path.Parents)-1] {
		proxy = proxy.WithPatience(fallbackPatience)
	}
	if path.Probe {
		proxy = proxy.ForProbe()
	}
	if !path.Plain || parent.IsSOCKS(path.Parent) {
		conn.Conn, conn.Early, err = proxy.Connect(ctx, target.HostPort())
		return conn, err
	}
	plain, err := proxy.Forward(ctx, target.HostPort())
	if err != nil {
		return Conn{}, err
	}
	return Conn{Conn: plain.Conn, ParentLogin: &ParentLogin{
		Authorization: plain.Authorization, Accepted: plain.Accepted, Refused: plain.Refused,
	}}, nil
}

// gatewayLogin sends no login, since the link's key is one. A 407 can come only from further on.
var gatewayLogin = &ParentLogin{
	Authorization: func() string { return "" },
	Accepted:      func() {},
	Refused: func(*http.Response) (parent.Retry, error) {
		return parent.Nowhere, &parent.Error{Cause: inspect.CauseParentRefused, Detail: "407 from beyond the gateway"}
	},
}

// exceptGateways returns emit without the findings that a gateway makes too, and with more evidence.
func exceptGateways(emit func(inspect.Record)) func(inspect.Record) {
	return func(record inspect.Record) {
		f, _ := record.(inspect.Fault)
		if own := f.Evidence.Gateway != "" && f.Evidence.Gateway == f.Evidence.Parent; !own || !link.LeftToGateway(f.Kind) {
			emit(record)
		}
	}
}

func (d *Dialer) throughLink(ctx context.Context, path Path, authority string) (conn Conn, err error) {
	d.mu.Lock()
	if d.links == nil {
		d.links = link.NewClient(&link.Keyring{Read: d.LinkKeys}, d.Budget, d.lookup, d.Emit)
	}
	links := d.links
	d.mu.Unlock()
	if path.Plain {
		conn.ParentLogin = gatewayLogin
	}
	to := link.Destination{Target: path.Target, Authority: authority, Plain: path.Plain, Probe: path.Probe}
	conn.Conn, err = links.Dial(ctx, parent.Target(path.Parent), to)
	return conn, err
}

func (d *Dialer) lookup(ctx context.Context, host string) []netip.Addr {
	return d.Resolver.Lookup(ctx, host).Addresses
}

type proxyKey struct {
	url       string
	anonymous bool
}

// proxy returns the one value for a parent, which keeps what it has learned of logging in.
func (d *Dialer) proxy(path Path) *parent.Proxy {
	key := proxyKey{path.Parent.String(), path.Anonymous}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.proxies[key] == nil {
		if d.proxies == nil || len(d.proxies) == proxyLimit {
			d.proxies = map[proxyKey]*parent.Proxy{}
		}
		d.proxies[key] = parent.New(path.Parent, parent.Config{Dial: d.dialParent, Roots: d.Roots, Anonymous: path.Anonymous, RunID: d.RunID, OnCollector: d.OnCollector})
	}
	return d.proxies[key]
}

// dialParent gives each of the parent's addresses a share of the time.
func (d *Dialer) dialParent(ctx context.Context, where inspect.Target) (conn net.Conn, err error) {
	addresses := d.lookup(ctx, where.Host)
	deadline, _ := ctx.Deadline()
	err = errors.New("its name has no address")
	for i, address := range addresses {
		to := netip.AddrPortFrom(address, uint16(where.Port))
		if d.Guard.rules.Load().isOwn(to) {
			return nil, errors.New("it is this very proxy")
		}
		share, cancel := context.WithTimeout(ctx, max(leastShare, time.Until(deadline)/time.Duration(len(addresses)-i)))
		conn, err = d.TCP(share, to)
		cancel()
		if err == nil {
			return socket.Lean(conn), nil
		}
	}
	return nil, err
}
