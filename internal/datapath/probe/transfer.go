package probe

import (
	"context"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
)

// ReportTransfer reports a fault that struck after the handshake. It does not block.
func (d *Diagnoser) ReportTransfer(path dial.Path, f inspect.Fault) {
	d.Later(func() {
		e := &f.Evidence
		address, _ := netip.ParseAddr(e.Address) // There is none behind a parent.
		if f.Kind == inspect.ConnectionLost && e.Cause == inspect.CauseSilent && e.Offset < FullPacket && d.DropsLargePackets(path, address) {
			e.Reason = inspect.ReasonPathMTU
		}
		d.reportAt(path, address, f)
	})
}

// FullPacket is about what the largest packet of a usual link carries.
const FullPacket = 1400

// Hung looks, off the client's path, at whether the path explains a silent tunnel in which no full
// packet had got through. Unless the client was plainly waiting, the tunnel may just have been idle.
func (d *Diagnoser) Hung(s Subject, quiet time.Duration, waiting bool) {
	f := inspect.Fault{Time: time.Now(), Kind: inspect.ConnectionLost, Fate: inspect.WentOn}
	f.Evidence = inspect.Evidence{Address: AddressText(s.Address), Cause: inspect.CauseSilent, Quiet: quiet, Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonPathMTU}}
	if waiting {
		f.Fate = inspect.Stopped
	}
	d.Later(func() {
		if d.DropsLargePackets(s.Path, s.Address) {
			d.reportAt(s.Path, s.Address, f)
		}
	})
}

// TurnedAway looks, off the client's path, at whether a TLS 1.3 server that hung up
// with no answer wanted a client certificate. Anonymous says that the client sent none.
func (d *Diagnoser) TurnedAway(s Subject, p *Probe, anonymous bool) {
	d.Later(func() {
		seen := p.Hold(context.Background())
		if seen == nil || !seen.WantsClientCertificate {
			return
		}
		f := inspect.Fault{Kind: inspect.HandshakeFailed}
		f.Evidence = inspect.Evidence{Address: AddressText(s.Address), Cause: inspect.CauseServerAlert, Diagnosis: clientCertificate(seen, anonymous)}
		if !anonymous {
			f.Inferred = true // We have no certificate to try.
		} else if !d.requiresClientCertificate(s) {
			return
		}
		d.reportAt(s.Path, s.Address, f)
	})
}

func clientCertificate(seen *inspect.Sighting, anonymous bool) inspect.Diagnosis {
	if anonymous {
		return inspect.Diagnosis{Reason: inspect.ReasonNoClientCertificate, Observed: seen.ClientIssuer}
	}
	return inspect.Diagnosis{Reason: inspect.ReasonBadClientCertificate, Observed: seen.ClientIssuer}
}

// Forbidden looks, off the client's path, at whether DNS explains a 403 from address.
func (d *Diagnoser) Forbidden(path dial.Path, address netip.Addr) {
	d.Later(func() {
		if found, ok := dnscheck.PublicPath(d.recall(path, address), address); ok {
			d.Report(path, found)
		}
	})
}

// reportAt adds how DNS led to address, unless the finding says so already.
func (d *Diagnoser) reportAt(path dial.Path, address netip.Addr, f inspect.Fault) {
	if f.Evidence.Source == "" {
		f.Evidence.Provenance = d.recall(path, address).ProvenanceOf(address)
	}
	d.Report(path, f)
}

func (d *Diagnoser) recall(path dial.Path, address netip.Addr) dnscheck.Answer {
	if path.Parent != nil || !address.IsValid() {
		return dnscheck.Answer{}
	}
	// The last client's fault deserves its evidence even during a shutdown.
	return d.Resolver.Recall(context.Background(), path.Target.Host)
}
