package judge

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// The end of a tunnel proves little by itself. A failure makes it worth reporting, and the command's words say what it was.

const (
	// nearby is how close the end of a tunnel must be to a complaint, or to the command's own end, to count as its cause.
	nearby = 2 * time.Second
	// justNow is how close it must be where nothing else shows that the tunnel broke.
	justNow = 100 * time.Millisecond
	// lag is how long after a complaint the end of its tunnel usually shows.
	lag = 50 * time.Millisecond
	// leastSilence is more than a pause, and less than any client's timeout.
	leastSilence = 1500 * time.Millisecond
	// longIdle is less than any NAT gateway or load balancer keeps a silent connection.
	longIdle = 10 * time.Second
)

// A reading is what a tunnel is taken to have suffered.
type reading struct {
	cause     inspect.Cause
	direction inspect.Direction
	// inWords says that the command's words bear it out.
	inWords bool
}

// brokenTunnels returns a fault for each tunnel that is taken to have broken, unless the proxy has one for it.
func (c *trial) brokenTunnels() (faults []inspect.Fault) {
	tunnels := c.try.Tunnels
	readings, taken := make([]reading, len(tunnels)), make([]bool, len(tunnels))
	for i, t := range tunnels {
		readings[i] = c.byWire(t)
	}
	latest := map[inspect.Cause]time.Time{}
	for _, complaint := range c.try.Complaints {
		r, fits := c.byWords(complaint)
		i := c.likeliest(complaint, fits, taken)
		if i < 0 {
			continue
		}
		// Commands repeat themselves. A second complaint is of a second fault only if that broke, or ended, since the first.
		// Words of damage count for nothing long after a tunnel that ended well.
		ofDamage := complaint.Sign&catalog.Damage != 0
		if t := tunnels[i]; !broken(t, complaint.Sign) && (t.Time.Before(latest[r.cause]) || ofDamage && complaint.Time.Sub(t.Time) > nearby) {
			continue
		}
		taken[i], latest[r.cause] = true, complaint.Time
		if !readings[i].inWords || ofDamage {
			readings[i] = r
		}
	}
	for i, r := range readings {
		if r.cause != "" && !tunnels[i].End.Reported {
			faults = append(faults, c.faultOf(tunnels[i], r))
		}
	}
	return faults
}

// byWire reads a tunnel by how it ended: a download that the client dropped, or waited for in vain.
func (c *trial) byWire(t inspect.Transfer) reading {
	switch try := c.try; {
	case t.DroppedDownload() && try.said(catalog.DamagedDownload):
		return reading{inspect.CauseCommandSaid, inspect.Download, true}
	case !try.failed() || c.explained:
	case t.End.Objected:
		return reading{cause: inspect.CauseTwoAlerts, direction: inspect.Download, inWords: try.said(catalog.Damage | catalog.BrokeOff)}
	case t.End.Waiting && silent(t) && (try.lastAt(t.Time) || try.said(catalog.TimedOut)):
		return reading{cause: inspect.CauseSilent, inWords: try.said(catalog.TimedOut)}
	case t.End.Unseen && silent(t) && (t.End.Alerted || try.Interrupted) && try.lastAt(t.Time) && !try.Deaf && try.Spoke.Before(t.Time.Add(-t.End.Quiet/2)):
		// The download may have been whole, and the connection idle. But a command that fails for its own
		// reasons says so, and leaves its idle connections without a goodbye.
		return reading{cause: inspect.CauseSilent}
	case t.End.Waiting && t.End.ByServer && (t.Received >= inspect.LeastDownload || t.End.Idle >= longIdle) && try.lastAt(t.Time):
		return reading{cause: inspect.CauseCut}
	case t.DroppedDownload() && !try.Interrupted && !try.said(catalog.OwnTrouble):
		return reading{cause: inspect.CauseDropped, direction: inspect.Download}
	}
	return reading{}
}

// byWords returns what a complaint tells of, and a test for the tunnels whose end agrees with it. The test is nil if it tells of nothing.
func (c *trial) byWords(complaint Complaint) (reading, func(inspect.Transfer) bool) {
	try := c.try
	// A command that succeeded, and dropped nothing, was only quoting the words. One that names
	// no host of the run may be speaking of a connection that went past the proxy.
	broke := func(t inspect.Transfer) bool {
		return t.Dropped || try.failed() && (len(try.Bypasses) == 0 || broken(t, complaint.Sign) || slices.Contains(complaint.Hosts, t.Host))
	}
	switch s := complaint.Sign; {
	case s&catalog.DamagedUpload != 0:
		return reading{inspect.CauseCommandSaid, inspect.Upload, true}, broke
	case s&catalog.DamagedDownload != 0:
		return reading{inspect.CauseCommandSaid, inspect.Download, true}, broke
	case !try.failed() || c.explained:
	case s&catalog.GoAway != 0:
		return reading{cause: inspect.CauseGoAway, inWords: true}, func(t inspect.Transfer) bool { return t.End.ByServer && try.near(catalog.GoAway, t) }
	case s&catalog.StreamReset != 0:
		return reading{cause: inspect.CauseStreamReset, inWords: true}, broke
	case s&catalog.TimedOut != 0 && slices.ContainsFunc(try.Tunnels, try.timedOutFlowing):
		return reading{cause: inspect.CauseSlow, inWords: true}, try.timedOutFlowing
	case s&catalog.TimedOut != 0:
		return reading{cause: inspect.CauseSilent, inWords: true}, func(t inspect.Transfer) bool {
			return silent(t) && try.near(catalog.TimedOut, t) && broke(t) && (t.End.Waiting || len(complaint.Dialled) == 0)
		}
	case s&catalog.CutUpload != 0 && slices.ContainsFunc(try.Tunnels, try.cutWhileSending):
		return reading{inspect.CauseCut, inspect.Upload, true}, try.cutWhileSending
	case s&catalog.CutShort != 0:
		return reading{cause: inspect.CauseCut, inWords: true}, func(t inspect.Transfer) bool {
			return t.End.ByServer && broke(t) && (t.Received >= inspect.LeastDownload || try.near(catalog.CutShort, t))
		}
	case s&catalog.BrokeOff != 0:
		// The reply fitted the socket's buffers, so all that shows is the client's alert.
		return reading{inspect.CauseDropped, inspect.Download, true}, func(t inspect.Transfer) bool {
			return (t.Dropped || t.End.Alerted) && !t.End.Objected && !silent(t) && try.near(catalog.BrokeOff, t) && broke(t)
		}
	case s&catalog.BadRequest != 0:
		// nginx ends the handshake with a client that has no certificate, and then answers 400.
		return reading{cause: inspect.CauseOther, inWords: true}, func(t inspect.Transfer) bool {
			return t.End.Anonymous && t.Received < inspect.LeastDownload && try.near(catalog.BadRequest, t)
		}
	}
	return reading{}, nil
}

func silent(t inspect.Transfer) bool { return !t.End.ByServer && t.End.Quiet >= leastSilence }

// timedOutFlowing reports whether the client complained of time as it left a download that was under way.
func (t *Try) timedOutFlowing(tunnel inspect.Transfer) bool {
	end := tunnel.End
	return !end.ByServer && !silent(tunnel) && end.Age >= leastSilence && (tunnel.Dropped || tunnel.Received >= inspect.LeastDownload) && t.near(catalog.TimedOut, tunnel)
}

// cutWhileSending reports whether the client complained of a write as the server ended a tunnel that was mostly an upload.
func (t *Try) cutWhileSending(tunnel inspect.Transfer) bool {
	return tunnel.End.ByServer && tunnel.Sent >= max(inspect.LeastDownload, tunnel.Received) && t.near(catalog.CutUpload, tunnel)
}

// likeliest returns the index of the tunnel that fits a complaint best, or -1. A broken one that no complaint has taken comes first,
// however long ago it ended: some commands complain only as they end. Then comes the host that it names, and then the nearest download.
func (c *trial) likeliest(complaint Complaint, fits func(inspect.Transfer) bool, taken []bool) int {
	best, bestRank := -1, []int64(nil)
	for i, t := range c.try.Tunnels {
		if fits == nil || !fits(t) || beganAfter(t, complaint.Time) {
			continue
		}
		gap := t.Time.Sub(complaint.Time)
		open := broken(t, complaint.Sign) && !taken[i] && gap < lag
		near := gap.Abs() < nearby
		busy := broken(t, complaint.Sign) || carried(t, complaint.Sign) >= inspect.LeastDownload && !silent(t)
		rank := []int64{score(open), score(near), score(slices.Contains(complaint.Hosts, t.Host)), score(busy), -int64(gap.Abs())}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = i, rank
		}
	}
	return best
}

// beganAfter is false for a tunnel whose age is not known.
func beganAfter(t inspect.Transfer, moment time.Time) bool {
	return t.End.Age > 0 && t.Time.Add(-t.End.Age).After(moment)
}

// broken reports whether the wire alone shows that a tunnel did not end well.
func broken(t inspect.Transfer, s catalog.Sign) bool {
	return t.End.Reported || t.End.Waiting || t.End.Objected || t.Dropped && s&catalog.DamagedUpload == 0
}

func score(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

func carried(t inspect.Transfer, s catalog.Sign) int64 {
	if s&catalog.DamagedUpload != 0 {
		return t.Sent
	}
	return t.Received
}

// near reports whether the command gave one of these signs as the tunnel ended.
func (t *Try) near(s catalog.Sign, tunnel inspect.Transfer) bool { return t.within(nearby, s, tunnel) }

func (t *Try) within(gap time.Duration, s catalog.Sign, tunnel inspect.Transfer) bool {
	return t.said(s) && slices.ContainsFunc(t.Complaints, func(c Complaint) bool { return c.Sign&s != 0 && tunnel.Time.Sub(c.Time).Abs() < gap })
}

// Suspects is for a try that is under way. It returns a lesson for each of these tunnels that
// was at work when the command told of damage, so that the client's own next try is decrypted.
func (t *Try) Suspects(tunnels ...inspect.Transfer) (lessons []Lesson) {
	for _, tunnel := range tunnels {
		gap := justNow
		if tunnel.Dropped {
			gap = nearby
		}
		if carried(tunnel, t.Said) >= inspect.LeastDownload && !silent(tunnel) && t.within(gap, catalog.Damage, tunnel) {
			lessons = append(lessons, Lesson{tunnel.Target, Suspected})
		}
	}
	return lessons
}

// Notable reports whether a tunnel may yet be blamed, however many end after it.
func (t *Try) Notable(tunnel inspect.Transfer) bool {
	return tunnel.Dropped || tunnel.End.Waiting || tunnel.End.Objected || t.near(catalog.Damage, tunnel)
}

func (c *trial) faultOf(t inspect.Transfer, r reading) inspect.Fault {
	address, _ := netip.ParseAddr(t.Address) // There is none behind a parent.
	f := inspect.Fault{
		Time: t.Time, Target: t.Target, Client: t.Client, Kind: inspect.ConnectionLost, Fate: inspect.Unknown, Inferred: true,
		Evidence: inspect.Evidence{
			Address: t.Address, Cause: r.cause, Direction: r.direction, Offset: t.Received,
			Obstacle: cmp.Or(t.Obstacle, inspect.ObstacleTunnel), Undecrypted: t.End.Undecrypted,
		},
	}
	e := &f.Evidence
	if address.IsValid() {
		e.Provenance = c.try.Hosts[t.Target].DNS.ProvenanceOf(address)
	}
	if c.try.failed() && (r.inWords || c.try.lastAt(t.Time)) {
		f.Fate = inspect.Stopped
	}
	if r.direction == inspect.Upload {
		e.Offset = t.Sent
	}
	switch r.cause {
	case inspect.CauseCommandSaid, inspect.CauseDropped, inspect.CauseTwoAlerts:
		f.Kind = inspect.BadRecordMAC
	case inspect.CauseSilent:
		if e.Quiet = t.End.Quiet; t.Received < inspect.LeastDownload || t.End.Idle >= longIdle { // No download had begun, so there is none to resume.
			e.Offset, e.Obstacle = 0, ""
		}
	case inspect.CauseSlow:
		e.Detail, e.Obstacle = words.Bytes(int64(float64(t.Received)/t.End.Age.Seconds()))+"/s", ""
	case inspect.CauseOther:
		f.Kind, *e = inspect.HandshakeFailed, inspect.Evidence{Address: t.Address, Provenance: e.Provenance, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNoClientCertificate}}
	}
	if t.End.Idle >= longIdle && t.End.Waiting && f.Kind == inspect.ConnectionLost {
		e.Reason, e.Took = inspect.ReasonIdleDropped, t.End.Idle
	}
	return f
}
