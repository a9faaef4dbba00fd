package probe

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/experiment"
)

// localLookupTime is how long a client that a parent has refused waits for this machine's own view of the name.
const localLookupTime = 500 * time.Millisecond

// Unreached explains a contact that got no connection, after a look at this machine.
func (d *Diagnoser) Unreached(path dial.Path, c Contact) inspect.Fault {
	found := d.FaultOf(path, c)
	switch e := &found.Evidence; {
	case e.Reason != "" && e.Reason != inspect.ReasonParentCannotReach, e.Gateway != "":
	case path.Parent == nil && (e.Cause == inspect.CauseUnreachable || e.Cause == inspect.CauseNoLocalAddress):
		e.Diagnosis = experiment.Unreachable(c.Address)
	case e.Cause == inspect.CauseParentRefused && path.Parent != nil && (path.Parent.Scheme == "http" || path.Parent.Scheme == "https"):
		e.Diagnosis = cmp.Or(d.internalHost(path), e.Diagnosis)
	}
	return found
}

// interfaceTo keeps its answers, since a bad link brings a finding a second and listing interfaces is slow.
func (d *Diagnoser) interfaceTo(text string) string {
	address, _ := netip.ParseAddr(text)
	known := d.shared().interfaces
	name, ok := known.Get(address)
	if !ok {
		name = experiment.Interface(address)
		known.Put(address, name, resultLife)
	}
	return name
}

// internalHost only asks: whether a host may go round the parent is for the user to say.
func (d *Diagnoser) internalHost(path dial.Path) inspect.Diagnosis {
	ctx, cancel := context.WithTimeout(d.Tasks.Context(), localLookupTime)
	defer cancel()
	addresses := d.Resolver.Lookup(ctx, path.Name()).Addresses
	if i := slices.IndexFunc(addresses, netip.Addr.IsPrivate); i >= 0 {
		return inspect.Diagnosis{Reason: inspect.ReasonInternalHost, Observed: addresses[i].String()}
	}
	return inspect.Diagnosis{}
}

// Examine returns what real clients would meet where the proxy's own handshake had this result.
// The contact gives the address and its answer. It reports false if no client would have trouble.
func (d *Diagnoser) Examine(path dial.Path, c Contact, spec inspect.Probe, r Result) (inspect.Fault, bool) {
	c.Seen = r.Seen
	if r.Err != nil {
		c.Symptom, c.FromGateway = dial.SymptomOf(r.Err, r.Connected), dial.GatewayFault(r.Err)
	}
	if !r.Connected {
		return d.Unreached(path, c), true
	}
	s := Subject{Path: path, Address: c.Address, Spec: spec}
	found := d.FaultOf(path, c)
	switch e := &found.Evidence; {
	case c.Misleads():
		d.explainCertificate(s, c.Seen.Verdict, &found)
	case c.CertificateFault() != "":
	case c.Seen != nil:
		return found, d.examineVerified(s, c, &found)
	case experiment.Unparsable(r.Err).Reason != "":
		e.Detail, e.Diagnosis = "", experiment.Unparsable(r.Err)
	default:
		d.ExplainRefusal(s, &found)
	}
	return found, true
}

// examineVerified looks for what other clients than Go's would refuse, in a server whose certificate verifies.
func (d *Diagnoser) examineVerified(s Subject, c Contact, f *inspect.Fault) (faulty bool) {
	e := &f.Evidence
	e.Certificate = c.Seen.Certificate
	objection := d.experiment(s, inspect.Symptom{Reason: c.Seen.Diagnosis.Reason, Detail: c.Seen.Version}, func(server experiment.Server, ctx context.Context) experiment.Result {
		return server.Objection(ctx, c.Seen)
	})
	switch {
	case objection.Found() && !objection.Probable:
		f.Kind, e.Diagnosis = inspect.HandshakeFailed, objection.Diagnosis
	case c.Seen.WantsClientCertificate && (c.Symptom.Cause != "" || d.requiresClientCertificate(s)):
		e.Diagnosis = clientCertificate(c.Seen, true)
		e.RefusedBy = "every client that has no such certificate"
	case c.Symptom.Cause != "":
	case objection.Found():
		f.Fate, e.Diagnosis = inspect.Unknown, objection.Diagnosis
	default:
		return false
	}
	return true
}
