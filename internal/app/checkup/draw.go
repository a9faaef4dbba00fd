package checkup

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// nameLimit keeps a certificate's name from pushing the verdict off the screen.
const nameLimit = 48

var failures = map[inspect.Cause]string{
	inspect.CauseNoSuchName:     "no such name",
	inspect.CauseNoAddress:      "no address",
	inspect.CauseResolverSilent: "no reply",
	inspect.CauseResolverError:  "an error from the resolver",
	inspect.CauseWrongQuestion:  "a reply to another question",
}

// Draw writes the chain from each resolver, and a row for each address.
func (s *Summary) Draw(w io.Writer, color bool) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, words.Bold.Paint(color, s.HostPort()))
	if s.Parent != "" {
		resolver := ", which resolves the name"
		if len(s.Answers) > 0 {
			resolver = ""
		}
		fmt.Fprintf(out, "\n  Through the proxy %s%s.\n", s.Parent, resolver)
	}
	for _, answer := range s.Answers {
		s.drawAnswer(out, answer)
	}
	if len(s.Rows) > 0 {
		fmt.Fprint(out, "\n  ADDRESS\tTLS\tCERTIFICATE\tEXPIRES\tTIME\tVERDICT\n")
	}
	for _, row := range s.Rows {
		fmt.Fprintf(out, "  %s\t%s\t%s\t%s\t%s\t%s%s\n", row.place(), cmp.Or(strings.TrimPrefix(row.Version, "TLS "), "-"),
			row.owner(), row.expiry(), milliseconds(row.Slowest), row.verdict(color), s.share(row.Count))
	}
	return out.Flush()
}

func (s *Summary) drawAnswer(out io.Writer, a Answer) {
	switch {
	case a.Source == inspect.SourceLiteral:
		return
	case a.Withheld:
		fmt.Fprint(out, "\n  The reference resolver was not asked, because the name is a local one.\n")
		return
	}
	name := s.Host
	if a.SearchDomain != "" {
		name += "." + a.SearchDomain + " (through the search list)"
	}
	end := strings.Join(a.Addresses, ", ")
	if end == "" {
		end = cmp.Or(failures[a.Failure], string(a.Failure))
	} else if a.TTL > 0 {
		end += fmt.Sprintf("  (TTL %d s)", a.TTL)
	}
	fmt.Fprintf(out, "\n  %s%s\n    %s\n", a.origin(), s.share(a.Count), name)
	for depth, hop := range append(a.Chain[:len(a.Chain):len(a.Chain)], end) {
		fmt.Fprintf(out, "    %s└─ %s\n", strings.Repeat("   ", depth), hop)
	}
}

func (a Answer) origin() string {
	switch a.Source {
	case inspect.SourceHostsFile:
		return fmt.Sprintf("From %s, line %d", a.HostsFile, a.HostsLine)
	case inspect.SourceReference:
		return "From the reference resolver " + a.Resolver
	case inspect.SourceDNS:
		return "From the resolver " + a.Resolver
	}
	return strings.TrimSpace("From the system's resolver " + a.Resolver)
}

func (s *Summary) share(count int) string {
	if s.Rounds == 1 {
		return ""
	}
	return fmt.Sprintf(", %d of %d times", count, s.Rounds)
}

func (r Row) place() string {
	if r.SecondOpinion {
		return r.Address + " (reference)"
	}
	return cmp.Or(r.Address, "-")
}

// owner says whose certificate it is in a few words.
func (r Row) owner() string {
	switch {
	case r.Service != "":
		return cloud.Service(r.Service).Title()
	case len(r.Names) == 0:
		return "-"
	case r.NameCount > 1:
		return fmt.Sprintf("%s and %d more", sanitize.Line(r.Names[0], nameLimit), r.NameCount-1)
	}
	return sanitize.Line(r.Names[0], nameLimit)
}

func (r Row) expiry() string {
	if r.Expiry.IsZero() {
		return "-"
	}
	return r.Expiry.Format(time.DateOnly)
}

func (r Row) verdict(color bool) string {
	switch {
	case r.Verdict == verdictOK && r.WantsClientCertificate:
		return words.Green.Paint(color, r.Verdict) + " (asks for a client certificate)"
	case r.Verdict == verdictOK:
		return words.Green.Paint(color, r.Verdict)
	case r.Cause != "" || r.Reason != "":
		return words.Red.Paint(color, r.Verdict) + " (" + strings.ReplaceAll(cmp.Or(string(r.Reason), string(r.Cause)), "_", " ") + ")"
	}
	return words.Red.Paint(color, r.Verdict)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%d ms", max(1, d.Milliseconds())) }
