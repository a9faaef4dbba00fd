package judge

import (
	"net/netip"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// A tunnel hides what a reply said. The command's last words may tell, and the tunnels then show whose reply it was.

// badReplies returns a fault for the reply that the command complained of as it failed, if one host alone can have sent it.
func (c *trial) badReplies() []inspect.Fault {
	try := c.try
	for _, complaint := range slices.Backward(try.Complaints) {
		if complaint.Sign&catalog.BadReply == 0 || !try.lastAt(complaint.Time) {
			continue
		}
		t, ok := c.replier(complaint)
		if !ok || c.gotOver(complaint, t.Target) {
			continue
		}
		f := inspect.Fault{Time: complaint.Time, Target: t.Target, Client: t.Client, Kind: inspect.ServerError, Inferred: true, Evidence: inspect.Evidence{Address: t.Address}}
		if address, err := netip.ParseAddr(t.Address); err == nil {
			f.Evidence.Provenance = try.Hosts[t.Target].DNS.ProvenanceOf(address)
		}
		switch {
		case complaint.Sign&catalog.RateLimited != 0:
			f.Evidence.Reason = inspect.ReasonRateLimited
		case complaint.Sign&catalog.ServerDown == 0:
			f.Evidence.Reason = inspect.ReasonWebPage
		}
		return []inspect.Fault{f}
	}
	return nil
}

// replier returns the latest tunnel to the one host that a complaint names or, if it names none, to the one host that was in use.
func (c *trial) replier(complaint Complaint) (inspect.Transfer, bool) {
	if len(complaint.Hosts) == 0 && slices.ContainsFunc(c.try.Faults, func(f inspect.Fault) bool {
		return f.Evidence.ProxyStatus != 0 && complaint.Time.Sub(f.Time) < experimentTime
	}) {
		return inspect.Transfer{}, false // The reply may be the proxy's own refusal.
	}
	latest := map[inspect.Target]inspect.Transfer{}
	for _, t := range c.try.Tunnels {
		if !beganAfter(t, complaint.Time) {
			latest[t.Target] = t
		}
	}
	suspects := slices.DeleteFunc(c.try.targets(func(h Host) bool { return h.Bytes > 0 }), func(target inspect.Target) bool {
		if len(complaint.Hosts) > 0 {
			return !slices.Contains(complaint.Hosts, target.Host)
		}
		t, tunnelled := latest[target]
		return tunnelled && complaint.Time.Sub(t.Time) > nearby
	})
	if len(suspects) != 1 {
		return inspect.Transfer{}, false
	}
	t, ok := latest[suspects[0]]
	return t, ok && !t.End.Waiting
}

// gotOver reports whether the command went on after a complaint: it fetched a download from that host, or turned to another.
func (c *trial) gotOver(complaint Complaint, target inspect.Target) bool {
	return beganAfter(c.try.Hosts[target].Whole, complaint.Time) || len(c.try.targets(func(h Host) bool { return h.Asked.After(complaint.Time) })) > 0
}

// hearsay reports whether a fault is a reply that the command may have had from elsewhere: it named no host, or some traffic went past.
func (c *trial) hearsay(f inspect.Fault) bool {
	named := func(complaint Complaint) bool {
		return complaint.Sign&catalog.BadReply != 0 && slices.Contains(complaint.Hosts, f.Host)
	}
	return f.Kind == inspect.ServerError && f.Inferred && (len(c.try.Bypasses) > 0 || !slices.ContainsFunc(c.try.Complaints, named))
}
