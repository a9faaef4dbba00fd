package checkup

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

const (
	// usualMTU is Ethernet's, which containers assume.
	usualMTU = 1500
	// clockSlack is how far a clock may be off before Kerberos and signed requests fail.
	clockSlack = 5 * time.Minute
)

// A Machine is the facts of "tlsmedic check" with no target.
type Machine struct {
	Resolvers []dnscheck.Server
	// Way says how hosts are reached.
	Way     string
	Parents []Parent
	// Roots are the system's, and BrokenRoots the variables that name a file with none.
	Roots       trust.Roots
	BrokenRoots []string
	// Built is when this program's source was committed, if that is known.
	Now, Built time.Time
	Interfaces []net.Interface
}

// A Parent is a proxy that the machine's traffic goes through.
type Parent struct {
	Address string
	// Failure is why it could not be reached, and Clock the time by its own clock, if it has told that.
	Failure string
	Clock   time.Time
}

// A Line is what was found of one subject.
type Line struct {
	Subject string        `json:"subject"`
	Health  report.Health `json:"health"`
	Text    string        `json:"text"`
}

// Write writes the line.
func (l Line) Write(w io.Writer, subjectWidth int, color bool) error {
	style := map[report.Health]words.Style{report.Failed: words.Red, report.Suspect: words.Yellow, report.OK: words.Green}[l.Health]
	_, err := fmt.Fprintf(w, "%s %-*s  %s\n", style.Paint(color, fmt.Sprintf("%-7s", l.Health.Word())), subjectWidth, words.Clean(l.Subject), words.Clean(l.Text))
	return err
}

// Lines judges the machine.
func (m Machine) Lines() []Line {
	return slices.Concat(m.resolvers(), m.parents(), m.roots(), []Line{m.clock(), m.mtu()})
}

func (m Machine) resolvers() (lines []Line) {
	if len(m.Resolvers) == 0 {
		return []Line{{"resolver", report.Suspect, "no DNS server is listed, so only the hosts file and a parent proxy can resolve names"}}
	}
	for i, server := range m.Resolvers {
		answers := func(s dnscheck.Server) bool { return s.Answered }
		switch {
		case server.Answered:
			lines = append(lines, Line{"resolver", report.OK, server.Address + " answers in " + words.Span(server.Took)})
		case slices.ContainsFunc(m.Resolvers[:i], answers):
			lines = append(lines, Line{"resolver", report.Suspect, server.Address + " does not answer, so it is no reserve"})
		default:
			lines = append(lines, Line{"resolver", report.Failed, server.Address + " does not answer, so every look-up waits for it or fails: mend it, or take it off the list"})
		}
	}
	return lines
}

func (m Machine) parents() []Line {
	lines := []Line{{"proxy", report.OK, m.Way}}
	for _, p := range m.Parents {
		if p.Failure != "" {
			lines = append(lines, Line{"proxy", report.Failed, p.Address + " cannot be reached: " + p.Failure})
		} else {
			lines = append(lines, Line{"proxy", report.OK, p.Address + " takes connections"})
		}
	}
	return lines
}

func (m Machine) roots() []Line {
	lines := []Line{{"roots", report.OK, "the system trusts " + words.Count(len(m.Roots), "root")}}
	if len(m.Roots) == 0 {
		lines[0] = Line{"roots", report.Failed, "the system trusts no root: install the ca-certificates package"}
	}
	for _, variable := range m.BrokenRoots {
		lines = append(lines, Line{"roots", report.Failed, variable + " names a file that is missing or holds no certificate"})
	}
	return lines
}

// clock compares with what is at hand, since no time server is asked.
func (m Machine) clock() Line {
	says, earliest, current := "it says "+words.Stamp(m.Now), m.Built, 0
	for _, der := range m.Roots {
		root, err := x509.ParseCertificate(der)
		if err == nil && root.NotBefore.After(earliest) {
			earliest = root.NotBefore
		}
		if err != nil || !root.NotAfter.Before(m.Now) {
			current++
		}
	}
	for _, p := range m.Parents {
		if off := m.Now.Sub(p.Clock).Abs(); !p.Clock.IsZero() && off > clockSlack {
			return Line{"clock", report.Suspect, fmt.Sprintf("%s, which is %v off the proxy's", says, off.Round(time.Minute))}
		} else if !p.Clock.IsZero() {
			return Line{"clock", report.OK, says + ", as the proxy's does"}
		}
	}
	switch {
	case m.Now.Before(earliest.Add(-clockSlack)):
		return Line{"clock", report.Failed, says + ", which is before files on this machine were made: set it"}
	case current < len(m.Roots)/2:
		return Line{"clock", report.Suspect, says + ", by which most roots have expired: it is ahead, or they are old"}
	}
	return Line{"clock", report.OK, says + "; no other clock was compared"}
}

func (m Machine) mtu() Line {
	var all []string
	least, most := 0, 0
	for _, i := range m.Interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			all, least, most = append(all, fmt.Sprintf("%s has %d", i.Name, i.MTU)), min(cmp.Or(least, i.MTU), i.MTU), max(most, i.MTU)
		}
	}
	text := cmp.Or(words.List(all, 6), "no interface is up but loopback")
	if least < usualMTU && most > least {
		return Line{"mtu", report.Suspect, fmt.Sprintf("%s, so a container or VM behind the narrowest may lose large packets: give its network an MTU of %d", text, least)}
	}
	return Line{"mtu", report.OK, text}
}

// Line sums a target up in one.
func (s *Summary) Line() Line {
	line := Line{Subject: s.Name(), Health: report.OK}
	var faults []string
	var slowest time.Duration
	for _, row := range s.Rows {
		if row.Verdict == verdictOK {
			slowest, line.Text = max(slowest, row.Slowest), row.Version+", from "+row.Issuer
		} else {
			faults = append(faults, words.Join(": ", row.Address, row.Verdict, cmp.Or(string(row.Reason), string(row.Cause))))
		}
	}
	switch {
	case len(s.Rows) == 0:
		line.Health, line.Text = report.Failed, "it has no address"
	case slowest == 0:
		line.Health, line.Text = report.Failed, words.List(faults, 2)
	case faults != nil:
		line.Health, line.Text = report.Suspect, "some addresses work, but not "+words.List(faults, 2)
	default:
		line.Text += ", in " + words.Span(slowest)
	}
	return line
}
