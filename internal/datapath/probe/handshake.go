package probe

import (
	"context"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/experiment"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// doubtAge is how old a good verdict must be for a client that leaves without a word to void it.
const doubtAge = 2 * time.Second

// A Handshake is a client's own, as it stood when it was handed to a tunnel.
type Handshake struct {
	// Subject has a nil Hello if the client sent something else.
	Subject
	Began  time.Time
	Answer *dnscheck.Answer
	// Probe is nil if the target must not be probed.
	Probe *Probe

	// Culprits are the contacts at fault, this one first, if a search has failed.
	Culprits []Contact
	// Obstacle is set if a search has failed, or none was allowed.
	Obstacle Obstacle
	// Undecrypted is why a host that was to be intercepted is tunnelled, where the user can change that.
	Undecrypted inspect.Obstacle
	// Barred says why the hello could not have been answered in the server's place, whatever the flags.
	Barred inspect.Undecrypted
}

// An Ending is how a tunnelled handshake ended, as far as its records show.
type Ending struct {
	Greeting tlswire.Greeting
	Took     time.Duration
	// Content says that the client sent application data, and Finished that it at least ended the handshake.
	Content, Finished bool
	// Lingered says that the client kept a finished connection, which one that refuses the certificate does not.
	Lingered bool
	// Replied says that the client went on after the server's answer, and Anonymous that it sent no certificate.
	Replied, Anonymous bool
	// Left says that the client hung up as soon as it had the server's answer, with no alert and no request.
	Left bool
	// Symptom is the server's failure or the client's alert. It is zero if the client just left.
	Symptom inspect.Symptom
}

// serverFailed reports whether the client never got to judge a certificate.
func (e Ending) serverFailed() bool {
	return e.Symptom.Cause != "" && e.Symptom.Cause != inspect.CauseClientAlert && e.Symptom.Cause != inspect.CauseNoRequest
}

func (h *Handshake) otherSNI() bool { return h.Spec.Name != h.Path.Target.Host }

// Conclude records how a tunnelled handshake ended. It does not block.
func (d *Diagnoser) Conclude(h *Handshake, end Ending) {
	if end.Content && (h.Probe == nil || Verified(h.Probe.Seen())) && !h.otherSNI() {
		h.Path.Emit(h.Record(inspect.ResultOK, h.Probe.Seen(), end.Greeting))
		return
	}
	if end.Content && h.Probe != nil {
		h.Probe.ClientAccepted()
	}
	d.Later(func() { d.explainEnding(h, end) })
}

// explainEnding records a handshake that did not simply go well, and the faults that explain it.
func (d *Diagnoser) explainEnding(h *Handshake, end Ending) {
	judged := Contact{Address: h.Address, Answer: h.Answer}
	if !end.serverFailed() {
		judged.Seen = d.verdictAfter(h, end)
	}
	result, fate := inspect.ResultOK, inspect.WentOn
	var faults []inspect.Fault
	switch fault := judged.CertificateFault(); {
	case fault != "" && end.Content:
		if h.Culprits != nil && judged.Misleads() {
			d.Prober.Tolerate(h.Path)
		}
		faults = append(faults, d.FaultOf(h.Path, judged))
	case fault != "" && h.unused(end, judged):
		faults = append(faults, d.FaultOf(h.Path, judged))
		result = ResultOf(faults[0])
	case fault != "" && experiment.AboutCertificate(end.Symptom.Alert):
		faults = d.certificateFaults(h, judged)
		result, fate = ResultOf(faults[0]), inspect.Stopped
	case end.Symptom.Cause != "":
		faults = append(faults, d.handshakeFault(h, judged, end))
		result, fate = ResultOf(faults[0]), inspect.Stopped
	case end.Left && h.mayRefuseInSilence(judged):
		end.Symptom.Cause = inspect.CauseNoRequest
		faults = append(faults, d.handshakeFault(h, judged, end))
		if faults[0].Kind != inspect.HandshakeFailed {
			result, fate = ResultOf(faults[0]), inspect.Stopped
		} else if !end.Finished {
			result = inspect.ResultReset
		}
	case !end.Content && !end.Finished:
		result = inspect.ResultReset // The client lost interest, which is nobody's fault.
	}
	if h.otherSNI() {
		faults = append(faults, inspect.Fault{Kind: inspect.SNIMismatch, Evidence: inspect.Evidence{Address: AddressText(h.Address)}})
	}

	record := h.Record(result, judged.Seen, end.Greeting)
	record.Duration = end.Took
	h.Path.Emit(record)
	for i, found := range faults {
		found.Fate = fate
		if found.Kind == inspect.SNIMismatch && i > 0 && fate == inspect.Stopped {
			found.Fate = inspect.Unknown // The fault before it is what failed the client.
		}
		if h.otherSNI() {
			found.Evidence.SNI = sanitize.Text(h.Spec.Name)
		}
		d.Report(h.Path, found)
	}
}

// mayRefuseInSilence is false for Go and browsers, which open spare connections, and refuse
// with an alert. Only gRPC hangs up without one, on a server that selects no protocol.
func (h *Handshake) mayRefuseInSilence(judged Contact) bool {
	return !h.Hello.Timestamps || slices.Equal(h.Hello.ALPN, []string{"h2"}) && judged.Seen != nil && judged.Seen.ALPN == ""
}

// unused reports whether a connection with no request was a spare one, as
// clients with roots of their own open, and not a refusal.
func (h *Handshake) unused(end Ending, judged Contact) bool {
	return end.Lingered || end.Symptom.Cause == "" && !judged.Misleads() && h.Probe.Accepted()
}

// verdictAfter returns what the server shows. A client's refusal voids the
// verdict, and if that was an old and good one, the server is looked at again.
// Some clients, curl among them, refuse a name by finishing and leaving.
func (d *Diagnoser) verdictAfter(h *Handshake, end Ending) *inspect.Sighting {
	p := h.Probe
	ctx, cancel := context.WithTimeout(context.Background(), HoldLimit)
	defer cancel()
	seen := p.Wait(ctx)
	if p == nil || end.Content || end.Lingered || end.Finished && Verified(seen) && h.Began.Sub(p.Began) < doubtAge {
		return seen
	}
	d.Prober.ClientRefused(h.Path, p)
	if p.Began.Before(h.Began) && (seen == nil || seen.Fault() == "") {
		return d.Prober.Of(h.Path, h.Address, h.Spec, false).Wait(ctx)
	}
	return seen
}

// certificateFaults covers the certificate that the client refused, and the others that the search met.
func (d *Diagnoser) certificateFaults(h *Handshake, judged Contact) (faults []inspect.Fault) {
	contacts := []Contact{judged}
	if len(h.Culprits) > 1 {
		contacts = append(contacts, h.Culprits[1:]...)
	}
	for _, c := range contacts {
		found := d.FaultOf(h.Path, c)
		if c.Misleads() {
			h.Obstacle.Mark(&found)
		}
		faults = append(faults, found)
	}
	if judged.Misleads() && faults[0].Evidence.Reason == "" {
		d.explainCertificate(h.Subject, judged.Seen.Verdict, &faults[0])
	}
	return faults
}

// handshakeFault explains a handshake that one side broke off.
func (d *Diagnoser) handshakeFault(h *Handshake, judged Contact, end Ending) inspect.Fault {
	found := d.FaultOf(h.Path, Contact{Address: judged.Address, Answer: judged.Answer, Symptom: end.Symptom})
	found.Time = h.Began.Add(end.Took)
	if judged.Seen != nil {
		found.Evidence.Certificate = judged.Seen.Certificate
	}
	if h.Culprits != nil || end.serverFailed() {
		h.Obstacle.Mark(&found)
	}
	switch {
	case found.Evidence.Reason != "":
	case !end.serverFailed():
		d.experiment(h.Subject, end.Symptom, func(server experiment.Server, ctx context.Context) experiment.Result {
			return server.ClientRefused(ctx, end.Symptom.Alert)
		}).Explain(&found)
	case !end.Replied:
		d.ExplainRefusal(h.Subject, &found)
	default:
		if seen := h.Probe.Hold(context.Background()); seen != nil && seen.WantsClientCertificate {
			found.Evidence.Diagnosis = clientCertificate(seen, end.Anonymous)
		}
	}
	// Some clients refuse a certificate with any alert, and a lack of EMS is too common to outweigh a bad one.
	if reason := found.Evidence.Reason; judged.CertificateFault() != "" && (reason == "" || reason == inspect.ReasonNoEMS) {
		return d.FaultOf(h.Path, judged)
	}
	return found
}

// Record returns the record of the handshake.
func (h *Handshake) Record(result inspect.Result, seen *inspect.Sighting, greeting tlswire.Greeting) inspect.Handshake {
	now := time.Now()
	record := inspect.Handshake{Time: now, Target: h.Path.Target, Result: result, Address: AddressText(h.Address), Duration: now.Sub(h.Began)}
	if seen != nil {
		record.Session = seen.Session
	}
	record.Session = greeting.Describe(record.Session)
	if h.Hello != nil && !slices.Contains(h.Hello.ALPN, record.ALPN) {
		record.ALPN = "" // Another client's probe agreed on that.
	}
	return record
}
