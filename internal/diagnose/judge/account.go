package judge

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// namedLimit is how many hosts or connections a sentence names.
const namedLimit = 3

// accountOf gives a failed try one of the three accounts.
func accountOf(c *trial, mending recovery) inspect.Account {
	a := c.ofFaults()
	if a.Cause != inspect.ByNetwork {
		if past := c.ofBypasses(); a.Cause == "" || past.Cause != "" && past.Cause != inspect.MaybeNetwork {
			a = past
		}
	}
	if a.Cause == "" {
		a = inspect.Account{Cause: inspect.NoFaultSeen, Summary: "tlsmedic saw no fault that could explain it. " + c.traffic() + " " + c.unseen()}
	}
	if mending.command != "" {
		a.Advice, a.Command = mending.advice, mending.command
	}
	return a
}

// ofFaults accounts for the failure by what came through the proxy, or returns the zero account.
func (c *trial) ofFaults() (a inspect.Account) {
	// Failed are the doubtful faults that stopped a connection, and seen the rest.
	var sure, failed, seen []string
	culprit := "server"
	for _, f := range c.faults {
		name := fmt.Sprintf("%s on %s", f.Kind, f.Name())
		switch {
		case f.Fate != inspect.Stopped && !transient(f), c.gotPast(f), slices.Contains(sure, name):
			continue
		case f.Fate == inspect.Stopped && c.tied(f) && !c.hearsay(f) && (!f.Inferred || c.weigh(f) != suspicion):
			if sure = append(sure, name); f.Kind != inspect.ServerError {
				culprit = "network"
			}
			continue
		case f.Fate == inspect.Stopped && !slices.Contains(failed, name):
			failed = append(failed, name)
		case f.Fate != inspect.Stopped && !slices.Contains(seen, name):
			seen = append(seen, name)
		}
		if a.Advice == "" {
			a = settling(f.Target, f.Kind)
		}
	}
	for _, target := range c.try.targets(func(h Host) bool { return h.Failures > 0 && h.FirstWorked.IsZero() }) {
		if a.Advice == "" {
			failed, a = []string{"failed handshakes with " + target.Name()}, settling(target, inspect.HandshakeFailed)
		}
	}
	const maybe = "It may have been the network. "
	switch {
	case sure != nil:
		return inspect.Account{Cause: inspect.ByNetwork, Summary: "The " + culprit + " did it: " + words.List(sure, namedLimit) + "."}
	case failed != nil:
		a.Summary = maybe + "The signs point to " + words.List(failed, namedLimit) + ", though the command may have had another reason to fail."
	case seen != nil:
		a.Summary = maybe + "tlsmedic saw " + words.List(seen, namedLimit) + ", but not that the command failed of it."
	}
	return a
}

// settling returns a doubtful account with the step that would settle it. A check sends no request, so it cannot see a reply.
func settling(target inspect.Target, kind inspect.Kind) inspect.Account {
	if kind == inspect.ServerError {
		return inspect.Account{Cause: inspect.MaybeNetwork, Advice: "The same request to " + target.Name() + ", made with curl -i, would settle it."}
	}
	return inspect.Account{Cause: inspect.MaybeNetwork, Advice: "This would settle it", Command: "tlsmedic check " + target.Name()}
}

// ofBypasses accounts for the failure by what went past the proxy, or returns the zero account.
func (c *trial) ofBypasses() inspect.Account {
	try := c.try
	if len(try.Bypasses) == 0 || !try.said(catalog.Network) {
		return inspect.Account{}
	}
	for _, b := range try.Bypasses {
		switch {
		case b.Fault == nil:
		case c.tookForProxy(b):
			found := Alone(*b.Fault)
			return inspect.Account{
				Cause:   inspect.ByNetwork,
				Summary: "The network did it, past tlsmedic: the command has a proxy of its own, " + b.Host + ". A check of it found " + string(found.Kind) + ": " + found.Summary,
				Advice:  "Correct or remove that setting: an HTTPS_PROXY that a script sets, a kubeconfig's proxy-url, or git's http.proxy. If the proxy is needed, name it with --upstream-proxy.",
			}
		case onThisMachine(b.Host) && b.Fault.Evidence.Cause == inspect.CauseRefused:
			return inspect.Account{
				Cause:   inspect.NoFaultSeen,
				Summary: "It was not the network: the command dialled " + b.HostPort() + ", on this machine, where nothing listens. Loopback never comes through tlsmedic.",
				Advice:  "If no local service was meant, a setting is empty: a Kubernetes or Helm provider, or kubectl, with no cluster configured falls back to localhost.",
			}
		default:
			found := Alone(*b.Fault)
			return inspect.Account{
				Cause:   inspect.ByNetwork,
				Summary: "The network did it, past tlsmedic: " + describe(b) + ". A check of it found " + string(found.Kind) + ": " + found.Summary,
				Advice:  found.Advice,
			}
		}
	}
	a := inspect.Account{
		Cause:   inspect.MaybeNetwork,
		Summary: "It may have been the network, since the command says so, but not in what came through tlsmedic. " + c.traffic() + " " + c.unseen(),
		Advice:  "One run with that traffic through tlsmedic would settle it: take its host out of NO_PROXY, keep HTTPS_PROXY in its environment, or put the prefix inside sudo or env -i.",
	}
	if b := try.Bypasses[0]; b.Checked {
		a.Summary += " A check of " + b.Name() + " found its name and handshake sound."
	}
	return a
}

// tookForProxy reports whether the command says that a destination which it could not reach was its proxy.
func (c *trial) tookForProxy(b Bypass) bool {
	return slices.ContainsFunc(c.try.Complaints, func(complaint Complaint) bool {
		return complaint.Sign&catalog.OwnProxy != 0 && slices.ContainsFunc(complaint.Dialled, func(t inspect.Target) bool { return t.Host == b.Host })
	})
}

func onThisMachine(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// traffic says how much came through the proxy.
func (c *trial) traffic() string {
	var all Host
	for _, h := range c.try.Hosts {
		all.Connections, all.Bytes = all.Connections+h.Connections, all.Bytes+h.Bytes
	}
	if all.Connections == 0 {
		return "No connection came through it."
	}
	return fmt.Sprintf("It carried %s to %s, %s in all.", words.Count(all.Connections, "connection"), words.Count(len(c.try.Hosts), "host"), words.Bytes(all.Bytes))
}

// unseen says what went past the proxy, as far as that is known.
func (c *trial) unseen() string {
	const sampling = " (sampling can miss a short connection)."
	var past []string
	for _, b := range c.try.Bypasses {
		past = append(past, describe(b))
	}
	switch {
	case past != nil:
		return "These went past it: " + words.List(past, namedLimit) + sampling
	case c.try.Sampled:
		return "No connection of the command's was seen to go past it" + sampling
	}
	return "It cannot see plain HTTP, hosts in NO_PROXY or on loopback, daemons, or programs that ignore HTTPS_PROXY."
}

func describe(b Bypass) string {
	if b.Program == "" {
		return "a connection to " + b.Name()
	}
	return b.Program + " to " + b.Name()
}
