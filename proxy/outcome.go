package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsrecord"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// An outcome is how a tunnelled handshake ended, as far as its records show.
type outcome struct {
	greeting tlsrecord.Greeting
	took     time.Duration
	// content says that the client sent application data, and finished that it at least ended the handshake.
	content, finished bool
	// lingered says that the client kept a finished connection, which one that refuses the certificate does not.
	lingered bool
	// symptom is the server's failure or the client's alert. It is zero if the client just left.
	symptom inspect.Symptom
}

// outcomeOf reads a watch whose stage is final, or whose tunnel has ended.
func outcomeOf(watch *tlsrecord.Watch, end relay.Ending, took time.Duration) outcome {
	o := outcome{greeting: watch.Greeting, took: took, content: watch.Stage == tlsrecord.Talking, finished: watch.Stage == tlsrecord.Finished}
	switch {
	case o.content:
	case watch.Greeting.Refusal.Cause != "":
		o.finished, o.symptom = false, watch.Greeting.Refusal
	case watch.Stage == tlsrecord.Refused:
		o.symptom = inspect.Symptom{Cause: inspect.CauseClientAlert, Detail: watch.Alert}
	case o.finished:
		o.lingered = end.Quiet >= silence
	case end.First == relay.Server && end.Broken[relay.Server]:
		o.symptom.Cause = inspect.CauseReset
	case end.First == relay.Server:
		o.symptom.Cause = inspect.CauseCut
	case !watch.Greeted() && took >= silence, end.Quiet >= silence && watch.CutShort():
		o.symptom.Cause = inspect.CauseSilent
	}
	return o
}

// serverFailed reports whether the client never got to judge a certificate.
func (o outcome) serverFailed() bool {
	return o.symptom.Cause != "" && o.symptom.Cause != inspect.CauseClientAlert
}

// diagnose records a handshake that did not simply go well, and the findings that explain it.
func (c *connection) diagnose(o outcome) {
	judged := &leg{address: c.leg.address, answer: c.leg.answer}
	if !o.serverFailed() {
		judged.seen = c.verdictAfter(o)
	}
	result, severity := inspect.ResultOK, inspect.Info
	var findings []inspect.Finding
	switch fault := judged.certificateFault(); {
	case fault != "" && o.content:
		if c.culprits != nil && judged.misleads() {
			c.memory.tolerated.put(c.target, struct{}{}, lessonLife)
		}
		findings = append(findings, c.finding(judged))
	case fault != "" && c.unused(o, judged):
		findings = append(findings, c.finding(judged))
		result = resultOf(findings[0])
	case fault != "":
		findings = c.certificateFindings(judged)
		result, severity = resultOf(findings[0]), inspect.Error
	case o.symptom.Cause != "":
		findings = append(findings, c.handshakeFinding(judged, o))
		result, severity = resultOf(findings[0]), inspect.Error
	case !o.content && !o.finished:
		result = inspect.ResultReset // The client lost interest, which is nobody's fault.
	}
	if c.spec.Name != c.target.Host {
		findings = append(findings, inspect.Finding{Kind: inspect.SNIMismatch, Confidence: inspect.Confirmed, Evidence: inspect.Evidence{Address: judged.addressText()}})
	}

	handshake := c.handshake(result, judged.seen, o.greeting)
	handshake.Duration = o.took
	c.emit(handshake)
	for i, found := range findings {
		if found.Severity = severity; found.Kind == inspect.SNIMismatch && i > 0 && severity == inspect.Error {
			found.Severity = inspect.Warning // The fault before it is what failed the client.
		}
		if c.spec.Name != c.target.Host {
			found.Evidence.SNI = sanitize.Text(c.spec.Name)
		}
		c.report(found)
	}
}

// unused reports whether a connection with no request was a spare one, as
// clients with roots of their own open, and not a refusal.
func (c *connection) unused(o outcome, judged *leg) bool {
	return o.lingered || o.symptom.Cause == "" && !judged.misleads() && c.leg.probe.accepted.Load()
}

// verdictAfter returns what the server shows. A client's refusal voids the
// verdict, and if that was an old and good one, the server is looked at again.
// Some clients, curl among them, refuse a name by finishing and leaving.
func (c *connection) verdictAfter(o outcome) *inspect.Sighting {
	p := c.leg.probe
	ctx, cancel := context.WithTimeout(context.Background(), holdLimit)
	defer cancel()
	seen := p.wait(ctx)
	if p == nil || o.content || o.lingered || o.finished && p.verifies(ctx) && c.began.Sub(p.began) < doubtAge {
		return seen
	}
	c.probes.forget(p)
	c.memory.tolerated.forget(c.target)
	if p.began.Before(c.began) && (seen == nil || seen.Fault() == "") {
		return c.probeOf(c.leg, c.spec).wait(ctx)
	}
	return seen
}

// certificateFindings covers the certificate that the client refused, and the others that the search met.
func (c *connection) certificateFindings(judged *leg) (findings []inspect.Finding) {
	legs := []*leg{judged}
	if len(c.culprits) > 1 {
		legs = append(legs, c.culprits[1:]...)
	}
	for _, l := range legs {
		found := c.finding(l)
		if l.misleads() && (c.culprits != nil || c.restraint != "") {
			c.blame(&found, c.obstacle())
		}
		findings = append(findings, found)
	}
	return findings
}

func (c *connection) handshakeFinding(judged *leg, o outcome) inspect.Finding {
	found := c.finding(judged)
	found.Evidence.Cause, found.Evidence.Detail = o.symptom.Cause, o.symptom.Detail
	if judged.seen != nil {
		found.Evidence.Certificate = judged.seen.Certificate
	}
	if c.culprits != nil || c.restraint != "" && o.serverFailed() {
		c.blame(&found, c.obstacle())
	}
	// The probe's hello was as large as the client's. If that got through, size is not the cause.
	if p := c.leg.probe; p != nil && (!isClosed(p.done) || p.seen == nil || p.began.Before(c.began)) && len(c.leg.first) == 0 {
		if c.suspectLargeHello(&found, judged.address, c.spec, c.culprits == nil); found.Kind == inspect.LargeHelloDropped {
			found.Evidence.HelloSize = c.hello.Size
		}
	}
	return found
}

// handshake returns the record of a tunnel's handshake.
func (c *connection) handshake(result inspect.Result, seen *inspect.Sighting, greeting tlsrecord.Greeting) inspect.Handshake {
	now := time.Now()
	record := inspect.Handshake{Time: now, Target: c.target, Result: result, Address: c.leg.addressText(), Duration: now.Sub(c.began)}
	if seen != nil {
		record.Session = seen.Session
	}
	if record.Session = greeting.Describe(record.Session); c.hello != nil && !slices.Contains(c.hello.ALPN, record.ALPN) {
		record.ALPN = "" // Another client's probe agreed on that.
	}
	return record
}
