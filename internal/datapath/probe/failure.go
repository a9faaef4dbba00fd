package probe

import (
	"net/http"
	"net/netip"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
)

// A Failure is a target that could not be reached, diagnosed and not yet reported.
type Failure struct {
	Path   dial.Path
	Fault  inspect.Fault
	Result inspect.Result
	// Challenges are those of a parent that wants a login.
	Challenges []string
}

func (f *Failure) Error() string { return string(f.Fault.Kind) }

// Status returns the status by which a client is refused for a finding: 504 for silence, and else 502.
func Status(f inspect.Fault) int {
	switch f.Evidence.Cause {
	case inspect.CauseResolverSilent, inspect.CauseUnreachable, inspect.CauseSilent:
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}

// An Obstacle is why a client was not steered to a better address.
type Obstacle struct {
	Reason inspect.Obstacle
	// Withheld is the public address that might have done, for [inspect.ObstacleWouldGoPublic].
	Withheld netip.Addr
}

// Mark says in a finding why it was not healed.
func (o Obstacle) Mark(f *inspect.Fault) {
	if f.Evidence.Obstacle = o.Reason; o.Reason == inspect.ObstacleWouldGoPublic {
		f.Evidence.BetterAddress = o.Withheld.String()
	}
}

// MarkHealed says in a finding that the client was spared.
func MarkHealed(f *inspect.Fault, remedy inspect.Remedy, better netip.Addr) {
	f.Fate, f.Evidence.Remedy = inspect.Spared, remedy
	if remedy == inspect.RemedyOtherAddress {
		f.Evidence.BetterAddress = better.String()
	}
}

// Healed reports, off the client's path, the contacts that a connection to winner stood in for.
// Small says that it needed small segments.
func (d *Diagnoser) Healed(path dial.Path, winner netip.Addr, small bool, losers []Contact) {
	d.Later(func() {
		for _, loser := range losers {
			found, remedy := d.FaultOf(path, loser), inspect.RemedyOtherAddress
			switch {
			case loser.Address != winner:
			case small:
				// The server may also have woken up just then.
				remedy, found.Evidence.Reason, found.Inferred = inspect.RemedySmallSegments, inspect.ReasonPathMTU, true
			case loser.Misleads():
				remedy, found.Evidence.Diagnosis = inspect.RemedyReconnect, inspect.Diagnosis{Reason: inspect.ReasonCertificateVaries}
			default:
				remedy = inspect.RemedyReconnect
			}
			if found.Kind == inspect.HandshakeFailed && found.Evidence.Cause == "" { // It answered, but too late.
				found.Evidence.Cause = inspect.CauseSilent
			}
			MarkHealed(&found, remedy, winner)
			d.Report(path, found)
		}
	})
}

// WithOpinion adds the reference resolver's addresses to a finding.
func WithOpinion(found inspect.Fault, opinion dnscheck.Answer) inspect.Fault {
	for _, address := range opinion.Addresses {
		found.Evidence.SecondOpinion = append(found.Evidence.SecondOpinion, address.String())
	}
	return found
}

// ResultOf returns the handshake result that goes with an unhealed finding.
func ResultOf(f inspect.Fault) inspect.Result {
	switch f.Kind {
	case inspect.WrongCertificate:
		return inspect.ResultWrongCertificate
	case inspect.ExpiredCertificate:
		return inspect.ResultExpired
	case inspect.UntrustedCertificate, inspect.IncompleteChain:
		return inspect.ResultUntrusted
	}
	switch f.Evidence.Cause {
	case "":
		return inspect.ResultClientRejected // A check found what clients would refuse.
	case inspect.CauseSilent:
		return inspect.ResultTimeout
	case inspect.CauseServerAlert, inspect.CauseNotTLS:
		return inspect.ResultAlert
	case inspect.CauseClientAlert:
		return inspect.ResultClientRejected
	}
	return inspect.ResultReset
}
