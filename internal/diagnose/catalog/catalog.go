// Package catalog holds every cause that tlsmedic knows. A cause is one row: the evidence that shows
// it, what to say of it, the next step, and what may heal it. The words of clients are rows too.
package catalog

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// summaryLimit fits a reason phrase and a CI annotation.
	summaryLimit = 300
	// adviceLimit is more than any advice needs unless its names are absurdly long.
	adviceLimit = 800
)

// A row is one cause. Rows are read in order, and the first that fits and has a
// summary, advice or a cure gives that. So a narrow row stands before a wide one, and holds only what differs.
type row struct {
	// The evidence. An empty field fits any.
	kind   inspect.Kind
	cause  inspect.Cause
	reason inspect.Reason
	when   func(finding) bool

	// says is one sentence without its full stop, and advice is whole sentences. See [finding.fill] for their syntax.
	says, advice string
	// command starts on the advice.
	command command
	cure    Cure
	// atParent marks a cause for which no address is at fault.
	atParent bool
}

// rows puts why a fault happened before how it showed itself.
var rows []row

func init() { // Some words are filled in from other rows, which a variable's initializer may not refer to.
	rows = slices.Concat(
		helloReasons, certificateReasons, machineReasons, runReasons,
		parentRows, wrongCertificateRows, certificateRows, dnsRows, handshakeRows, transferRows,
		[]row{{says: `A fault of the kind "{kind}" was seen on {host}`, advice: "Read this report with the release of tlsmedic that wrote it."}},
	)
}

// A Cure is a set of things that may heal a fault.
type Cure uint

// The cures.
const (
	// Reconnect is another connection, within moments.
	Reconnect Cure = 1 << iota
	// Rerun is another try of the command.
	Rerun
	// Decrypt is intercepting the host, so that the proxy can try again in the client's place.
	Decrypt
)

// Cures reports whether cure may heal a fault.
func Cures(cure Cure, fault inspect.Fault) bool {
	f := finding{Finding: inspect.Finding{Target: fault.Target, Kind: fault.Kind}, Evidence: fault.Evidence}
	return f.row(func(r *row) bool { return r.cure != 0 || r.says != "" }).cure&cure != 0
}

// A Setup is what advice must know of the command and its flags.
type Setup struct {
	// Inputs says that a CI template has started the command, so that the user sets inputs and not flags.
	Inputs bool
	// Repeatable says that the command is known to be safe to repeat, and Unrepeatable that it must not be.
	Repeatable, Unrepeatable bool
}

// A finding is one that is being put into words. Every string from it passes through [finding.name].
type finding struct {
	inspect.Finding
	inspect.Evidence
	setup Setup
	// width is the most bytes that one name may take.
	width int
}

// row returns the first that fits f and has what is wanted. The last row fits all.
func (f finding) row(has func(*row) bool) *row {
	for i := range rows {
		r := &rows[i]
		if has(r) && cmp.Or(r.kind, f.Kind) == f.Kind && cmp.Or(r.cause, f.Cause) == f.Cause && cmp.Or(r.reason, f.Reason) == f.Reason && (r.when == nil || r.when(f)) {
			return r
		}
	}
	return &rows[len(rows)-1]
}

func hasSummary(r *row) bool { return r.says != "" }
func hasAdvice(r *row) bool  { return r.advice != "" }

// Describe returns a finding with its Summary, Advice and Command written from the rest of it.
func Describe(found inspect.Finding, setup Setup) inspect.Finding {
	f := finding{Finding: found, Evidence: found.Evidence, setup: setup}
	found.Summary, found.Advice, found.Command = fit(f, summaryLimit, summary), fit(f, adviceLimit, advice), commandFor(f, runtime.GOOS)
	return found
}

// fit shortens the longest names until the text is within limit, so that its point survives.
func fit(f finding, limit int, write func(finding) string) string {
	f.width = widestName
	text := write(f)
	for len(text) > limit && f.width > narrowestName {
		f.width = max(f.width*7/8, narrowestName)
		text = write(f)
	}
	return sanitize.Line(text, limit)
}

func summary(f finding) string {
	text := f.row(hasSummary).says + "[at gateway: (seen by {gateway})]"
	if ending := ending(f); ending != "" {
		text += "; " + ending
	}
	return f.fill(text + ".")
}

// advice starts with what is most urgent: after a broken transfer, that is getting the work done.
func advice(f finding) string {
	steps := []string{f.row(hasAdvice).advice, ""}
	if !spared(f) && !accepted(f) {
		steps[1] = obstacleOf(f).advice
	}
	if f.Kind == inspect.BadRecordMAC || f.Kind == inspect.ConnectionLost {
		slices.Reverse(steps)
	}
	if f.Kind == inspect.WrongCertificate && f.Reason == "" {
		steps[0] = "[accepted:Ignore this if the client is meant to skip the name check.] " + steps[0] + " [{server} is also the address of {neighbour}.]"
	}
	text := cmp.Or(f.fill(strings.Join(steps, " ")), "Nothing is needed now.")
	return strings.TrimSpace(text + " " + f.fill("[It affects {refused by}.] [gateway's machine:The resolver, routes and files in question are the gateway's.] "+
		"[The client's proxy error ({proxy error}) is this finding, not a fault of the proxy.]"))
}
