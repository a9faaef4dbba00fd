package stderrscan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// nearby is how close the end of a tunnel must be to a complaint, or to the command's own end, to count as its cause.
	nearby = 2 * time.Second
	// justNow is how close it must be where nothing else shows that the tunnel broke.
	justNow = 100 * time.Millisecond
	// lag is how long after a complaint the end of its tunnel usually shows.
	lag = 50 * time.Millisecond
	// leastSilence is more than a pause, and less than any client's timeout.
	leastSilence = 1500 * time.Millisecond
	// leastDownload is more than the error pages and session tickets that clients leave unread.
	leastDownload = 64 << 10
)

// A charge is what a tunnel is taken to have suffered.
type charge struct {
	cause     inspect.Cause
	direction inspect.Direction
	// voiced says that the command's words bear it out.
	voiced bool
}

// charges returns a charge for each tunnel, which is zero for most.
func (e *evidence) charges() []charge {
	charges := make([]charge, len(e.tunnels))
	for i, tunnel := range e.tunnels {
		charges[i] = e.byWire(tunnel)
	}
	taken := make([]bool, len(e.tunnels))
	latest := map[inspect.Cause]time.Time{}
	for _, c := range e.complaints {
		charged, fits := e.reading(c.sign)
		i := e.likeliest(c, fits, taken)
		// Commands repeat themselves. A second complaint is of a second fault only if that broke, or ended, since the first.
		// Words of damage count for nothing long after a tunnel that ended well.
		if i < 0 || !broken(e.tunnels[i], c.sign) && (e.tunnels[i].Time.Before(latest[charged.cause]) || c.sign&damage != 0 && c.time.Sub(e.tunnels[i].Time) > nearby) {
			continue
		}
		taken[i], latest[charged.cause] = true, c.time
		if !charges[i].voiced || c.sign&damage != 0 {
			charges[i] = charged
		}
	}
	return charges
}

// byWire charges a tunnel by how it ended: a download that the client dropped, or waited for in vain.
func (e *evidence) byWire(t inspect.Transfer) charge {
	dropped := t.Dropped && t.Received >= leastDownload
	switch {
	case dropped && e.said&damagedDownload != 0:
		return charge{inspect.CauseCommandSaid, inspect.Download, true}
	case !e.failed || e.explained:
	case t.End.Waiting && silent(t) && (e.last(t.Time) || e.said&timedOut != 0):
		return charge{cause: inspect.CauseSilent, voiced: e.said&timedOut != 0}
	case t.End.Unseen && silent(t) && e.last(t.Time) && e.spoke.Before(t.Time.Add(-t.End.Quiet/2)):
		// The download may have been whole, and the connection idle. But a command that fails for its own reasons says so.
		return charge{cause: inspect.CauseSilent}
	case t.End.Waiting && t.End.ByServer && t.Received >= leastDownload && e.last(t.Time):
		return charge{cause: inspect.CauseCut}
	case !dropped || e.interrupted || e.said&ownTrouble != 0:
	default:
		return charge{cause: inspect.CauseDropped, direction: inspect.Download}
	}
	return charge{}
}

// reading returns what a complaint tells of, and a test for the tunnels whose end agrees with it. The test is nil if it tells of nothing.
func (e *evidence) reading(s sign) (charge, func(inspect.Transfer) bool) {
	// A command that succeeded, and dropped nothing, was only quoting the words.
	broke := func(t inspect.Transfer) bool { return e.failed || t.Dropped }
	switch {
	case s&damagedUpload != 0:
		return charge{inspect.CauseCommandSaid, inspect.Upload, true}, broke
	case s&damagedDownload != 0:
		return charge{inspect.CauseCommandSaid, inspect.Download, true}, broke
	case !e.failed || e.explained:
	case s&streamReset != 0:
		return charge{cause: inspect.CauseStreamReset, voiced: true}, broke
	case s&timedOut != 0 && slices.ContainsFunc(e.tunnels, e.timedOutFlowing):
		return charge{cause: inspect.CauseSlow, voiced: true}, e.timedOutFlowing
	case s&timedOut != 0:
		return charge{cause: inspect.CauseSilent, voiced: true}, func(t inspect.Transfer) bool { return silent(t) && e.near(timedOut, t) }
	case s&cutShort != 0:
		return charge{cause: inspect.CauseCut, voiced: true}, func(t inspect.Transfer) bool {
			return t.End.ByServer && (t.Received >= leastDownload || e.near(cutShort, t))
		}
	case s&badRequest != 0:
		// nginx ends the handshake with a client that has no certificate, and then answers 400.
		return charge{cause: inspect.CauseOther, voiced: true}, func(t inspect.Transfer) bool {
			return t.End.Anonymous && t.Received < leastDownload && e.near(badRequest, t)
		}
	}
	return charge{}, nil
}

func silent(t inspect.Transfer) bool { return !t.End.ByServer && t.End.Quiet >= leastSilence }

// timedOutFlowing reports whether the client complained of time as it left a download that was under way.
func (e *evidence) timedOutFlowing(t inspect.Transfer) bool {
	return !t.End.ByServer && !silent(t) && t.End.Age >= leastSilence && (t.Dropped || t.Received >= leastDownload) && e.near(timedOut, t)
}

// likeliest returns the index of the tunnel that fits a complaint best, or -1. A broken one that no complaint has
// taken comes first, however long ago it ended: some commands complain only as they end. Then comes the nearest download.
func (e *evidence) likeliest(c complaint, fits func(inspect.Transfer) bool, taken []bool) int {
	best, bestRank := -1, []int64(nil)
	for i, t := range e.tunnels {
		if fits == nil || !fits(t) || beganAfter(t, c.time) {
			continue
		}
		gap := t.Time.Sub(c.time)
		open := broken(t, c.sign) && !taken[i] && gap < lag
		busy := broken(t, c.sign) || carried(t, c.sign) >= leastDownload && !silent(t)
		rank := []int64{score(open), score(gap.Abs() < nearby), score(busy), -int64(gap.Abs())}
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

func broken(t inspect.Transfer, s sign) bool {
	return t.End.Reported || t.End.Waiting || t.Dropped && s&damagedUpload == 0
}

func score(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

func carried(t inspect.Transfer, s sign) int64 {
	if s&damagedUpload != 0 {
		return t.Sent
	}
	return t.Received
}

// near reports whether the command gave one of these signs as the tunnel ended.
func (e *evidence) near(s sign, t inspect.Transfer) bool { return e.within(nearby, s, t) }

func (e *evidence) within(gap time.Duration, s sign, t inspect.Transfer) bool {
	return e.said&s != 0 && slices.ContainsFunc(e.complaints, func(c complaint) bool { return c.sign&s != 0 && t.Time.Sub(c.time).Abs() < gap })
}

// last reports whether the command ended soon after a moment.
func (e *evidence) last(moment time.Time) bool { return e.ended.Sub(moment) < 2*nearby }

// damaged returns the targets of those tunnels that were at work when the command told of damage.
func (e *evidence) damaged(tunnels []inspect.Transfer) (targets []inspect.Target) {
	for _, t := range tunnels {
		within := justNow
		if t.Dropped {
			within = nearby
		}
		if carried(t, e.said) >= leastDownload && !silent(t) && e.within(within, damage, t) && !slices.Contains(targets, t.Target) {
			targets = append(targets, t.Target)
		}
	}
	return targets
}

// finding puts a charge into a finding that has no words yet.
func (e *evidence) finding(t inspect.Transfer, c charge) inspect.Finding {
	f := inspect.Finding{
		Time: t.Time, Target: t.Target, Client: t.Client,
		Kind: inspect.ConnectionLost, Severity: inspect.Warning, Confidence: inspect.Probable,
		Evidence: inspect.Evidence{
			Address: t.Address, Cause: c.cause, Direction: c.direction, Offset: t.Received,
			Obstacle: cmp.Or(t.Obstacle, inspect.ObstacleTunnel),
		},
	}
	if e.failed && (c.voiced || e.last(t.Time)) {
		f.Severity = inspect.Error
	}
	switch found := &f.Evidence; c.cause {
	case inspect.CauseCommandSaid, inspect.CauseDropped:
		f.Kind = inspect.BadRecordMAC
		if c.direction == inspect.Upload {
			found.Offset = t.Sent
		}
	case inspect.CauseSilent:
		found.Quiet = t.End.Quiet
		if t.Received < leastDownload { // No download had begun, so there is none to resume.
			found.Offset, found.Obstacle = 0, ""
		}
	case inspect.CauseSlow:
		found.Detail, found.Obstacle = rate(t), ""
	case inspect.CauseOther:
		f.Kind = inspect.HandshakeFailed
		*found = inspect.Evidence{Address: t.Address, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNoClientCertificate}}
	}
	return f
}
