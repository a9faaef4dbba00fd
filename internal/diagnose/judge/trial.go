package judge

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

const (
	// slowLookup is a good part of the 10 s that Terraform gives a request, and far more than a live resolver needs.
	slowLookup = 3 * time.Second
	// manyConnections is fewer than any server's limit, and more than one client needs.
	manyConnections = 4
)

// A trial is the judging of one try.
type trial struct {
	try *Try
	// explained says that the proxy itself found a fault, other than a broken tunnel, that reached the client.
	explained bool
	// faults are the proxy's, in the light of how the command ended, and then those that only the judge can find.
	faults []inspect.Fault
}

func newTrial(try *Try, flags Flags, ladder Ladder) *trial {
	c := &trial{try: try}
	c.explained = slices.ContainsFunc(try.Faults, func(f inspect.Fault) bool {
		e := f.Evidence
		brokenTunnel := e.Obstacle == inspect.ObstacleTunnel || e.Obstacle == inspect.ObstacleUntrustedCA
		return f.Fate == inspect.Stopped && !brokenTunnel && c.tied(f) || e.Reason == inspect.ReasonPathMTU && f.Fate != inspect.Spared
	})
	deduced := c.brokenTunnels()
	if try.failed() && !try.Interrupted && !c.explained && len(deduced) == 0 && !slices.ContainsFunc(try.Faults, transient) && len(try.varying()) == 0 {
		deduced = slices.Concat(c.slowLookups(), c.publicPaths(), c.badReplies())
	}
	for _, f := range slices.Concat(try.Faults, deduced) {
		if try.failed() {
			f = c.compared(c.revised(f, len(deduced) > 0))
		}
		if f.Evidence.Reason == inspect.ReasonClientDistrusts && f.Fate != inspect.WentOn {
			f.Evidence.Observed = flags.TrustVariables
		}
		stillTunnelled := ladder.decrypted[f.Target] && f.Evidence.Obstacle == inspect.ObstacleTunnel && !flags.excludes(f.Target)
		if f.Evidence.Undecrypted == "" && (ladder.spared[f.Target] || stillTunnelled) {
			f.Evidence.Undecrypted = inspect.UndecryptedClient
		}
		c.faults = append(c.faults, withBar(f, flags, ladder.Decrypting))
	}
	return c
}

// revised settles the fate of a fault, now that the command has failed. Blamed says that a tunnel is taken for the cause.
func (c *trial) revised(f inspect.Fault, blamed bool) inspect.Fault {
	try, e := c.try, &f.Evidence
	unused := f.Fate == inspect.WentOn && f.Kind == inspect.HandshakeFailed && e.Cause == inspect.CauseNoRequest
	switch host := try.Hosts[f.Target]; {
	case f.Inferred && f.Kind == inspect.BadRecordMAC && c.refusedRenegotiation(f):
		// The refusal is an alert, and the goodbye another: just what follows a damaged record.
		f.Kind, f.Fate = inspect.HandshakeFailed, inspect.Stopped
		*e = inspect.Evidence{Address: e.Address, Provenance: e.Provenance, Cause: inspect.CauseClientAlert, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonRenegotiation}}
	case transient(f) && c.gotPast(f):
		f.Fate = inspect.Unknown
	case f.Kind == inspect.ConnectionLost && transient(f) && e.Obstacle != inspect.ObstacleNeedsTunnel && (!blamed || c.try.lastAt(f.Time) || try.said(catalog.Broken)):
		f.Fate = inspect.Stopped // A tunnel could only suspect that the download broke off.
	case f.Kind == inspect.ServerError && f.Fate == inspect.Unknown && try.lastAt(f.Time):
		f.Fate = inspect.Stopped
	case e.Reason == inspect.ReasonPathMTU && f.Fate == inspect.WentOn:
		f.Fate = inspect.Stopped // The tunnel was not idle after all.
	case e.Reason == inspect.ReasonDeadFirstResolver && f.Fate == inspect.Unknown && c.timedOutOn(host):
		f.Fate = inspect.Stopped
	case unused && try.said(catalog.RefusedServer):
		f.Fate = inspect.Stopped // Node refuses a certificate by leaving without a word.
	case unused && try.lastAt(f.Time) && !c.explained && !try.Interrupted && !blamed:
		f.Fate = inspect.Unknown
	}
	return f
}

// refusedRenegotiation reports whether the command says so of a fault's host, or of no host and with no word of damage.
func (c *trial) refusedRenegotiation(f inspect.Fault) bool {
	return slices.ContainsFunc(c.try.Complaints, func(complaint Complaint) bool {
		return complaint.Sign&catalog.Renegotiation != 0 && (slices.Contains(complaint.Hosts, f.Host) || len(complaint.Hosts) == 0 && !c.try.said(catalog.Damage))
	})
}

// compared holds a fault against the rest of the run, as a person would.
func (c *trial) compared(f inspect.Fault) inspect.Fault {
	host, e := c.try.Hosts[f.Target], &f.Evidence
	unreached := f.Kind == inspect.HandshakeFailed && slices.Contains([]inspect.Cause{inspect.CauseRefused, inspect.CauseUnreachable, inspect.CauseReset, inspect.CauseCut, inspect.CauseSilent}, e.Cause)
	unresolved := e.Cause == inspect.CauseResolverSilent || e.Cause == inspect.CauseResolverError
	vague := e.Reason == "" || e.Reason == inspect.ReasonNoHelloWorks || e.Reason == inspect.ReasonNotRepeated
	switch {
	case f.Fate != inspect.Stopped:
	case e.Reason == inspect.ReasonNameFiltered && host.Named.IsZero():
		e.After = c.hostBefore(host.Asked)
	case !vague, host.FirstWorked.IsZero(), host.FirstWorked.After(f.Time):
	case unreached && host.Failures > 0 && host.FewestOpen >= max(manyConnections, host.MostOpen*3/4):
		f.Inferred, e.Reason, e.Open = true, inspect.ReasonConnectionLimit, host.FewestOpen
	case (unreached || unresolved) && e.Reason != inspect.ReasonNotRepeated && host.LastWorked.Before(f.Time):
		e.Reason, e.Took = inspect.ReasonWorkedEarlier, f.Time.Sub(host.LastWorked)
	}
	return f
}

// hostBefore returns the host that worked right before a moment, or "".
func (c *trial) hostBefore(moment time.Time) (name string) {
	latest := moment.Add(-nearby)
	for _, target := range c.try.targets(func(h Host) bool { return h.FirstWorked.Before(moment) }) {
		if worked := c.try.Hosts[target].LastWorked; worked.After(latest) {
			name, latest = target.Host, worked
		}
	}
	return name
}

// timedOutOn reports whether the command ran out of time on a host whose look-up was slow.
func (c *trial) timedOutOn(host Host) bool {
	return host.Lookup >= slowLookup && (c.try.said(catalog.TimedOut) || host.Bytes < inspect.LeastDownload && c.try.lastAt(host.LookedUp))
}

// slowLookups finds the hosts whose look-ups used up a client's time, with no dead resolver to show for it.
func (c *trial) slowLookups() (faults []inspect.Fault) {
	for _, target := range c.try.targets(c.timedOutOn) {
		if host := c.try.Hosts[target]; !slices.ContainsFunc(c.try.Faults, func(f inspect.Fault) bool { return f.Target == target && f.Kind == inspect.DNSFailure }) {
			faults = append(faults, inspect.Fault{
				Time: host.LookedUp, Target: target, Kind: inspect.DNSFailure, Inferred: true,
				Evidence: inspect.Evidence{Cause: inspect.CauseSlow, Took: host.Lookup, Provenance: host.DNS.Provenance},
			})
		}
	}
	return faults
}

// publicPaths finds the hosts that have a private endpoint, and were reached at their public one. A tunnel hides the 403 that often follows.
func (c *trial) publicPaths() (faults []inspect.Fault) {
	seen := map[inspect.Target]bool{}
	for _, t := range slices.Backward(c.try.Tunnels) {
		if seen[t.Target] {
			continue
		}
		seen[t.Target] = true
		address, _ := netip.ParseAddr(t.Address)
		f, ok := dnscheck.PublicPath(c.try.Hosts[t.Target].DNS, address)
		if !ok || t.Received >= inspect.LeastDownload { // A download shows that the public endpoint is open.
			continue
		}
		f.Time, f.Target, f.Client = t.Time, t.Target, t.Client
		if c.try.said(catalog.Forbidden) {
			f.Fate = inspect.Stopped
		} else {
			f.Evidence.Status = 0
		}
		faults = append(faults, f)
	}
	return faults
}

// tied reports whether the command's failure followed from a fault, as far as can be told. Commands
// shrug off many, such as a blocked update check, and then fail for reasons of their own.
func (c *trial) tied(f inspect.Fault) bool {
	try := c.try
	since := f.Time.Add(-experimentTime)
	signs := catalog.Network | catalog.Forbidden | catalog.BadRequest
	if f.Kind == inspect.ServerError {
		signs |= catalog.BadReply
	}
	var others bool
	for _, complaint := range try.Complaints {
		if complaint.Sign&signs == 0 || complaint.Time.Before(since) {
			continue
		}
		if len(complaint.Hosts) == 0 || slices.Contains(complaint.Hosts, f.Host) || f.Evidence.Reason == inspect.ReasonNameFiltered {
			return true
		}
		others = true
	}
	return try.Hosts[f.Target].Named.After(since) || try.lastAt(f.Time) && (others || try.Deaf || try.Spoke.Before(f.Time.Add(lag)))
}

// experimentTime is how long after a client's own failure the proxy may take to record it.
const experimentTime = 10 * time.Second

// gotPast reports whether the client went back, moved about as much the same way, and complained no more.
// Terraform goes on to its other downloads after one has failed, and complains at its end.
func (c *trial) gotPast(f inspect.Fault) bool {
	if o := f.Evidence.Obstacle; o == inspect.ObstacleEffect || o == inspect.ObstacleConditional {
		return false // Later traffic does not show that a write was made again.
	}
	later := c.try.Hosts[f.Target].Whole
	moved := later.Received
	if f.Evidence.Direction == inspect.Upload {
		moved = later.Sent
	}
	if !later.Time.After(f.Time) || later.End.Age > 0 && !beganAfter(later, f.Time.Add(-lag)) || moved < f.Evidence.Offset/10*9 {
		return false
	}
	signs := catalog.Broken
	if f.Kind == inspect.WrongCertificate { // One that comes and goes fails a deploy, which then unlocks its state on the same host.
		signs |= catalog.RefusedServer | catalog.WrongName
	}
	return !slices.ContainsFunc(c.try.Complaints, func(complaint Complaint) bool {
		return complaint.Sign&signs != 0 && complaint.Time.After(later.Time.Add(-later.End.Age/2))
	})
}
