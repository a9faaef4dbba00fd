package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/checkup"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// parentTime is how long a parent has to take a connection and answer.
const parentTime = 3 * time.Second

// checkMachine contacts nothing but the machine's own resolvers and parents.
func checkMachine(ctx context.Context, w io.Writer, format render.Format, u upstream) error {
	m := checkup.Machine{
		Resolvers: u.config.Resolver.Servers(ctx), Way: wayOut(u),
		Roots: trust.System(), BrokenRoots: environ.Env(os.Environ()).BrokenRoots(), Now: time.Now(), Built: commitTime(),
	}
	m.Interfaces, _ = net.Interfaces() // With none, its line says so.
	if u.config.Parents != nil {
		parents, err := u.config.Parents(ctx, "https", inspect.Target{Host: "registry.terraform.io", Port: httpsPort})
		if err != nil {
			m.Parents = append(m.Parents, checkup.Parent{Address: "the PAC file", Failure: sanitize.Text(err.Error())})
		}
		for _, proxy := range parents {
			if proxy != nil && proxy.Scheme != link.Scheme { // A gateway speaks only to a client that asks for a host.
				m.Parents = append(m.Parents, askParent(ctx, u, proxy))
			}
		}
	}
	lines := m.Lines()
	if format == render.JSON {
		if err := writeJSON(w, struct {
			Machine []checkup.Line `json:"machine"`
		}{lines}); err != nil {
			return err
		}
	} else {
		for _, line := range lines {
			if err := line.Write(w, len("resolver"), useColor(w)); err != nil {
				return err
			}
		}
		fmt.Fprintln(w, "\nTo try the hosts that builds need: tlsmedic check downloads, or name a host or another preset.")
	}
	if slices.ContainsFunc(lines, func(l checkup.Line) bool { return l.Health == report.Failed }) {
		return exitCode(codeFailure)
	}
	return nil
}

func wayOut(u upstream) string {
	if way := u.routes.String(); way != "direct" {
		return "connections go by way of " + way
	}
	return "none is set, so connections go direct"
}

// askParent connects and, to one that speaks plain HTTP, sends a request that names no other host, for the date of its answer.
func askParent(ctx context.Context, u upstream, proxy *url.URL) checkup.Parent {
	ctx, cancel := context.WithTimeout(ctx, parentTime)
	defer cancel()
	target := parent.Target(proxy)
	p := checkup.Parent{Address: target.HostPort(), Failure: "its name has no address"}
	for _, address := range u.config.Resolver.Lookup(ctx, target.Host).Addresses {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, uint16(target.Port)).String())
		if err != nil {
			p.Failure = sanitize.Error(err)
			continue
		}
		if p.Failure = ""; proxy.Scheme == "http" {
			conn.SetDeadline(time.Now().Add(time.Second))
			fmt.Fprintf(conn, "OPTIONS * HTTP/1.1\r\nHost: %s\r\nMax-Forwards: 0\r\n\r\n", p.Address)
			if reply, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
				p.Clock, _ = http.ParseTime(reply.Header.Get("Date"))
				defer reply.Body.Close()
			}
		}
		conn.Close()
		break
	}
	return p
}

func commitTime() (committed time.Time) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.time" {
				committed, _ = time.Parse(time.RFC3339, setting.Value)
			}
		}
	}
	return committed
}
