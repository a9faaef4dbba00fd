// Package explain puts findings into words. It is the one place that holds the
// text of each kind: a summary that says what happened, and advice that says
// what to change.
package explain

import (
	"cmp"
	"net/http"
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
	f.Summary = fit(f, summaryLimit, writer.summary)
	f.Advice = fit(f, adviceLimit, writer.advice)
	f.Command = writer{Finding: f, Evidence: f.Evidence, width: widestName}.commandFor(runtime.GOOS)
	return f
}

// fit shortens the longest names until the text is within limit, so that its point survives.
func fit(f inspect.Finding, limit int, write func(writer) string) string {
	s := writer{Finding: f, Evidence: f.Evidence, width: widestName}
	text := write(s)
	for len(text) > limit && s.width > narrowestName {
		s.width = max(s.width*7/8, narrowestName)
		text = write(s)
	}
	return sanitize.Line(text, limit)
}

// A writer puts one finding into words. Every string from the finding passes through [writer.name].
type writer struct {
	inspect.Finding
	inspect.Evidence
	// width is the most bytes that one name may take.
	width int
}

// texts are the words of one kind or reason.
type texts struct {
	// fault says what happened, as a sentence without its full stop.
	fault func(writer) string
	// advice says what to change, in whole sentences.
	advice func(writer) string
}

// texts prefers why the fault happened to how it showed itself.
func (s writer) texts() texts {
	if found, ok := s.byReason(); ok {
		return found
	}
	return s.byKind()
}

func (s writer) byKind() texts {
	switch s.Kind {
	case inspect.WrongCertificate:
		return texts{writer.wrongCertificate, writer.adviseWrongCertificate}
	case inspect.UntrustedCertificate:
		return texts{writer.untrusted, writer.adviseUntrusted}
	case inspect.IncompleteChain:
		return texts{writer.incompleteChain, writer.adviseIncompleteChain}
	case inspect.ExpiredCertificate:
		return texts{writer.expired, writer.adviseExpired}
	case inspect.SNIMismatch:
		return texts{writer.sniMismatch, writer.adviseSNIMismatch}
	case inspect.DNSServiceMismatch:
		return texts{writer.serviceMismatch, writer.adviseServiceMismatch}
	case inspect.DNSStrayRecord:
		return texts{writer.strayRecord, writer.adviseStrayRecord}
	case inspect.DNSFailure:
		return texts{writer.dnsFailure, writer.adviseDNSFailure}
	case inspect.PrivateLink:
		return texts{writer.privateLink, writer.advisePrivateLink}
	case inspect.HandshakeFailed:
		return texts{writer.handshakeFailed, writer.adviseHandshakeFailed}
	case inspect.LargeHelloDropped:
		return texts{writer.largeHello, writer.adviseLargeHello}
	case inspect.BadRecordMAC:
		return texts{writer.badRecord, writer.adviseBadRecord}
	case inspect.ConnectionLost:
		return texts{writer.connectionLost, writer.adviseConnectionLost}
	case inspect.CANotTrusted:
		return texts{writer.caNotTrusted, writer.adviseCANotTrusted}
	case inspect.DamagedPackets:
		return texts{writer.damagedPackets, writer.adviseDamagedPackets}
	}
	return texts{writer.unknownKind, writer.adviseUnknownKind}
}

func (s writer) summary() string {
	fault := s.texts().fault(s)
	if s.Gateway != "" && s.Address != "" {
		fault += " (seen by " + s.gateway() + ")"
	}
	if ending := s.ending(); ending != "" {
		return fault + "; " + ending + "."
	}
	return fault + "."
}

// advice starts with what is most urgent: after a broken transfer, that is getting the work done.
func (s writer) advice() string {
	cause, obstacle := s.texts().advice(s), s.adviseObstacle()
	if s.Kind == inspect.BadRecordMAC || s.Kind == inspect.ConnectionLost {
		cause, obstacle = obstacle, cause
	}
	return sentences(cmp.Or(sentences(cause, obstacle), "Nothing is needed now."), s.whoFails(), s.whoseMachine(), s.proxyError())
}

func (s writer) whoFails() string {
	return when(s.RefusedBy != "", "It affects "+sanitize.Text(s.RefusedBy)+".")
}

func (s writer) whoseMachine() string {
	return when(s.Gateway != "" && s.Address != "" && s.Kind != inspect.BadRecordMAC, "The resolver, routes and files in question are the gateway's.")
}

// proxyError is for a client that blames the proxy, having seen only its status.
func (s writer) proxyError() string {
	return when(s.ProxyStatus >= http.StatusInternalServerError, "The client's proxy error ("+strconv.Itoa(s.ProxyStatus)+") is this finding, not a fault of the proxy.")
}

func (s writer) adviseUnknownKind() string {
	return "Read this report with the release of tlsmedic that wrote it."
}

func (s writer) unknownKind() string {
	return "A fault of the kind " + quote(s.name(string(s.Kind))) + " was seen on " + s.host()
}

// name returns outside text made safe, and shortened in the middle: both ends of a host name matter.
func (s writer) name(text string) string {
	const gap = "…"
	text = sanitize.Text(text)
	if len(text) <= s.width {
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

func (s writer) host() string { return s.name(s.Host) }

// server names the far end, for the middle of a sentence.
func (s writer) server() string {
	if s.Address == "" && s.Parent != "" {
		return s.host() + " (through " + s.name(s.Parent) + ")"
	}
	return s.name(cmp.Or(s.Address, s.Host))
}

// resolver names the DNS server, for the middle of a sentence.
func (s writer) resolver() string {
	if s.Resolver == "" {
		return "the system's resolver"
	}
	return "the resolver " + s.name(s.Resolver)
}

// detail returns the evidence's detail in brackets, to follow a word, or "".
func (s writer) detail() string {
	if s.Detail == "" {
		return ""
	}
	return " (" + s.name(s.Detail) + ")"
}

// clientAccepted reports whether the client carried on, whatever tlsmedic thought.
func (s writer) clientAccepted() bool { return s.Severity == inspect.Info }
