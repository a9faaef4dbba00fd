package handover

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// longestRun bounds how far back a record may claim to lie.
	longestRun = 7 * 24 * time.Hour
	// mostBytes keeps a sum of transfers far from overflow.
	mostBytes = 1 << 44
	// listLimit is more names, aliases or records than any finding lists.
	listLimit = 32
)

var runID = regexp.MustCompile(`^[A-Za-z0-9]{16,64}$`)

// vet makes a message from anywhere fit to count and to show, and puts its times on the receiver's clock.
// It drops the entries that it does not understand, which a newer sender may have.
func (m *Message) vet(now time.Time) error {
	if err := vetRun(&m.head.Run); err != nil {
		return err
	}
	ourTime := func(theirs time.Time) time.Time {
		return now.Add(-min(max(m.head.Sent.Sub(theirs), 0), longestRun))
	}
	m.entries = slices.DeleteFunc(m.entries, func(e entry) bool { return !e.vet(ourTime) })
	return nil
}

func vetRun(run *report.Run) error {
	if !runID.MatchString(run.ID) {
		return errors.New("the run has no valid id")
	}
	if len(run.Labels) > config.LabelLimit {
		return errors.New("the run has too many labels")
	}
	run.Account = inspect.Account{}                     // Its advice would be the sender's.
	run.Seen, run.Tally = report.Seen{}, report.Tally{} // The collector works these out.
	sanitize.Fields(run)
	run.Machine, run.Agent, run.Source = sanitize.Text(run.Machine), sanitize.Text(run.Agent), address(run.Source)
	for key, value := range run.Labels {
		run.Labels[key] = sanitize.Label(value)
		if !config.IsLabelKey(key) {
			delete(run.Labels, key)
		}
	}
	if !strings.HasPrefix(run.Build.URL, "https://") && !strings.HasPrefix(run.Build.URL, "http://") {
		run.Build.URL = ""
	}
	return nil
}

func (e entry) vet(ourTime func(time.Time) time.Time) bool {
	sanitize.Fields(&e)
	switch f, h, t := e.Finding, e.Handshake, e.Transfer; {
	case f != nil:
		f.Time = ourTime(f.Time)
		vetEvidence(&f.Evidence)
		return f.Known()
	case h != nil:
		h.Time, h.Address, h.Duration = ourTime(h.Time), address(h.Address), min(max(h.Duration, 0), time.Hour)
		return isTarget(h.Target) && slices.Contains(inspect.Results(), h.Result)
	case t != nil:
		t.Time, t.Address = ourTime(t.Time), address(t.Address)
		t.Sent, t.Received = min(max(t.Sent, 0), mostBytes), min(max(t.Received, 0), mostBytes)
		return isTarget(t.Target)
	}
	return false
}

func vetEvidence(e *inspect.Evidence) {
	e.Address, e.BetterAddress = address(e.Address), address(e.BetterAddress)
	for _, list := range []*[]string{&e.Names, &e.Chain, &e.Strays, &e.SecondOpinion} {
		*list = slices.Clone((*list)[:min(len(*list), listLimit)])
	}
}

func isTarget(t inspect.Target) bool {
	host, err := hostname.Normalize(t.Host)
	return err == nil && host == t.Host && t.Port > 0 && t.Port < 1<<16
}

// address returns text if it is an IP address, and else "". A zone may hold anything, so it goes.
func address(text string) string {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ""
	}
	return ip.WithZone("").String()
}
