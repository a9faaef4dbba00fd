package diagnose

import (
	"net/http"
	"net/netip"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
)

// A Failure is a target that could not be reached, diagnosed and not yet reported.
type Failure struct {
	Path    dial.Path
	Finding inspect.Finding
	Result  inspect.Result
	// Challenges are those of a parent that wants a login.
	Challenges []string
}

func (f *Failure) Error() string { return string(f.Finding.Kind) }

// Status returns the status by which a client is refused for a finding: 504 for silence, and else 502.
func Status(f inspect.Finding) int {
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
func (o Obstacle) Mark(f *inspect.Finding) {
	f.Evidence.Obstacle = o.Reason
	switch o.Reason {
	case inspect.ObstacleObserveOnly, "":
	case inspect.ObstacleNoBetterAddress:
		f.Outcome = inspect.Failed
	case inspect.ObstacleWouldGoPublic:
		f.Outcome, f.Evidence.BetterAddress = inspect.Unsafe, o.Withheld.String()
	default:
		f.Outcome = inspect.Unsafe
	}
}

// MarkHealed says in a finding that the client was spared.
func MarkHealed(f *inspect.Finding, remedy inspect.Remedy, better netip.Addr) {
	f.Severity, f.Outcome, f.Evidence.Remedy = inspect.Warning, inspect.Healed, remedy
	if remedy == inspect.RemedyOtherAddress {
		f.Evidence.BetterAddress = better.String()
	}
}

// Healed reports, off the client's path, the attempts that a connection to winner stood in for.
// Small says that it needed small segments.
func (d *Diagnoser) Healed(path dial.Path, winner netip.Addr, small bool, losers []Attempt) {
	d.Later(func() {
		for _, loser := range losers {
			found, remedy := d.Finding(path, loser), inspect.RemedyOtherAddress
			switch {
			case loser.Address != winner:
			case small:
				// The server may also have woken up just then.
				remedy, found.Evidence.Reason, found.Confidence = inspect.RemedySmallSegments, inspect.ReasonPathMTU, inspect.Probable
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
func WithOpinion(found inspect.Finding, opinion dnscheck.Answer) inspect.Finding {
	for _, address := range opinion.Addresses {
		found.Evidence.SecondOpinion = append(found.Evidence.SecondOpinion, address.String())
	}
	return found
}

// ResultOf returns the handshake result that goes with an unhealed finding.
func ResultOf(f inspect.Finding) inspect.Result {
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
