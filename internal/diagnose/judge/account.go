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
		if past := c.ofBypasses(); past.Cause == inspect.ByNetwork || a.Cause == "" {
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
	var sure, doubtful []string
	for _, f := range c.faults {
		name := fmt.Sprintf("%s on %s", f.Kind, f.Name())
		switch {
		case f.Fate != inspect.Stopped && !transient(f), c.gotPast(f), slices.Contains(sure, name):
		case f.Fate == inspect.Stopped && c.tied(f) && (!f.Inferred || c.weigh(f) != suspicion):
			sure = append(sure, name)
		case !slices.Contains(doubtful, name):
			if doubtful = append(doubtful, name); a.Command == "" {
				a.Advice, a.Command = "This would settle it", "tlsmedic check "+f.Name()
			}
		}
	}
	for _, target := range c.try.targets(func(h Host) bool { return h.Failures > 0 && h.FirstWorked.IsZero() }) {
		if len(doubtful) == 0 {
			doubtful, a.Advice, a.Command = []string{"failed handshakes with " + target.Name()}, "This would settle it", "tlsmedic check "+target.Name()
		}
	}
	switch {
	case sure != nil:
		return inspect.Account{Cause: inspect.ByNetwork, Summary: "The network did it: " + words.List(sure, namedLimit) + "."}
	case doubtful != nil:
		a.Cause, a.Summary = inspect.MaybeNetwork, "It may have been the network. tlsmedic saw "+words.List(doubtful, namedLimit)+", but not that the command failed of it."
	}
	return a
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
		case onThisMachine(b.Host) && b.Fault.Evidence.Cause == inspect.CauseRefused:
			return inspect.Account{
				Cause:   inspect.ByNetwork,
				Summary: "The command dialled " + b.HostPort() + ", on this machine, where nothing listens. Loopback never comes through tlsmedic.",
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
