// Package explain puts findings into words. It is the one place that holds the
// text of each kind: a summary that says what happened, and advice that says
// what to change.
package explain

import (
	"cmp"
	"runtime"
	"strconv"
	"unicode/utf8"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// summaryLimit fits a reason phrase and a CI annotation.
	summaryLimit = 300
	// adviceLimit is more than any advice needs unless its names are absurdly long.
	adviceLimit = 800
	// widestName is the longest DNS name. narrowestName still shows both ends of one.
	widestName    = 253
	narrowestName = 12
)

// Finding returns f with its Summary, Advice and Command written from the rest of it.
func Finding(f inspect.Finding) inspect.Finding {
	f.Summary = fit(f, summaryLimit, story.summary)
	f.Advice = fit(f, adviceLimit, story.advice)
	f.Command = story{Finding: f, Evidence: f.Evidence, width: widestName}.commandFor(runtime.GOOS)
	return f
}

// fit shortens the longest names until the text is within limit, so that its point survives.
func fit(f inspect.Finding, limit int, write func(story) string) string {
	s := story{Finding: f, Evidence: f.Evidence, width: widestName}
	text := write(s)
	for len(text) > limit && s.width > narrowestName {
		s.width = max(s.width*7/8, narrowestName)
		text = write(s)
	}
	return sanitize.Line(text, limit)
}

// A story is a finding that is being told. Every string from the finding passes through [story.name].
type story struct {
	inspect.Finding
	inspect.Evidence
	// width is the most bytes that one name may take.
	width int
}

// A script is the text of one kind.
type script struct {
	// fault says what happened, as a sentence without its full stop.
	fault func(story) string
	// mend says what to change, in whole sentences.
	mend func(story) string
}

// script prefers why the fault happened to how it showed itself.
func (s story) script() script {
	if script, ok := s.byReason(); ok {
		return script
	}
	return s.byKind()
}

func (s story) byKind() script {
	switch s.Kind {
	case inspect.WrongCertificate:
		return script{story.wrongCertificate, story.mendWrongCertificate}
	case inspect.UntrustedCertificate:
		return script{story.untrusted, story.mendUntrusted}
	case inspect.IncompleteChain:
		return script{story.incompleteChain, story.mendIncompleteChain}
	case inspect.ExpiredCertificate:
		return script{story.expired, story.mendExpired}
	case inspect.SNIMismatch:
		return script{story.sniMismatch, story.mendSNIMismatch}
	case inspect.DNSServiceMismatch:
		return script{story.serviceMismatch, story.mendServiceMismatch}
	case inspect.DNSStrayRecord:
		return script{story.strayRecord, story.mendStrayRecord}
	case inspect.DNSFailure:
		return script{story.dnsFailure, story.mendDNSFailure}
	case inspect.PrivateLink:
		return script{story.privateLink, story.mendPrivateLink}
	case inspect.HandshakeFailed:
		return script{story.handshakeFailed, story.mendHandshakeFailed}
	case inspect.LargeHelloDropped:
		return script{story.largeHello, story.mendLargeHello}
	case inspect.BadRecordMAC:
		return script{story.badRecord, story.mendBadRecord}
	case inspect.ConnectionLost:
		return script{story.connectionLost, story.mendConnectionLost}
	case inspect.CANotTrusted:
		return script{story.caNotTrusted, story.mendCANotTrusted}
	case inspect.DamagedPackets:
		return script{story.damagedPackets, story.mendDamagedPackets}
	}
	return script{story.unknownKind, story.mendUnknownKind}
}

func (s story) summary() string {
	fault := s.script().fault(s)
	if s.Gateway != "" && s.Address != "" {
		fault += " (seen by " + s.gateway() + ")"
	}
	if ending := s.ending(); ending != "" {
		return fault + "; " + ending + "."
	}
	return fault + "."
}

// advice starts with what is most urgent: after a broken transfer, that is getting the work done.
func (s story) advice() string {
	cause, obstacle := s.script().mend(s), s.mendObstacle()
	if s.Kind == inspect.BadRecordMAC || s.Kind == inspect.ConnectionLost {
		cause, obstacle = obstacle, cause
	}
	return sentences(cmp.Or(sentences(cause, obstacle), "Nothing is needed now."), s.whoFails(), s.whoseMachine(), s.proxyError())
}

func (s story) whoFails() string {
	return when(s.RefusedBy != "", "It affects "+sanitize.Text(s.RefusedBy)+".")
}

func (s story) whoseMachine() string {
	return when(s.Gateway != "" && s.Address != "" && s.Kind != inspect.BadRecordMAC, "The resolver, routes and files in question are the gateway's.")
}

// proxyError is for a client that blames the proxy, having seen only its status.
func (s story) proxyError() string {
	return when(s.ProxyStatus != 0, "The client's proxy error ("+strconv.Itoa(s.ProxyStatus)+") is this finding, not a fault of the proxy.")
}

func (s story) mendUnknownKind() string {
	return "Read this report with the release of tlsmedic that wrote it."
}

func (s story) unknownKind() string {
	return "A fault of the kind " + quote(s.name(string(s.Kind))) + " was seen on " + s.host()
}

// name returns outside text made safe, and shortened in the middle: both ends of a host name matter.
func (s story) name(text string) string {
	const gap = "…"
	if text = sanitize.Text(text); len(text) <= s.width {
		return text
	}
	keep := s.width - len(gap)
	head, tail := keep/2, len(text)-(keep-keep/2)
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + gap + text[tail:]
}

func (s story) host() string { return s.name(s.Host) }

// server names the far end, for the middle of a sentence.
func (s story) server() string {
	if s.Address == "" && s.Parent != "" {
		return s.host() + " (through " + s.name(s.Parent) + ")"
	}
	return s.name(cmp.Or(s.Address, s.Host))
}

// resolver names the DNS server, for the middle of a sentence.
func (s story) resolver() string {
	if s.Resolver == "" {
		return "the system's resolver"
	}
	return "the resolver " + s.name(s.Resolver)
}

// detail returns the evidence's detail in brackets, to follow a word, or "".
func (s story) detail() string {
	if s.Detail == "" {
		return ""
	}
	return " (" + s.name(s.Detail) + ")"
}

// content reports whether the client carried on, whatever tlsmedic thought.
func (s story) content() bool { return s.Severity == inspect.Info }
