package link

import (
	"encoding/json"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// reportLimit is many times the largest finding.
const reportLimit = 64 << 10

// A report is what a gateway tells a client. It is also the body of a refusal.
type report struct {
	// Finding is about one of this client's tunnels.
	Finding *inspect.Finding `json:"finding,omitempty"`
	// Reason says why a tunnel was refused.
	Reason string `json:"reason,omitempty"`
	// Damaged counts the packets that have reached the gateway damaged since its last report.
	Damaged int64 `json:"damaged_packets,omitempty"`
	// Draining asks the client to leave when its tunnels have ended.
	Draining bool `json:"draining,omitempty"`
}

// parseReport keeps only what this version knows. A line that is not a report says nothing.
func parseReport(line []byte, gateway inspect.Target) report {
	var r report
	if json.Unmarshal(line, &r) != nil {
		return report{}
	}
	sanitize.Fields(&r)
	r.Damaged = max(r.Damaged, 0)
	if r.Finding == nil || !r.Finding.Known() {
		r.Finding = nil
		return r
	}
	r.Finding.Client, r.Finding.Evidence.Gateway = "", gateway.HostPort()
	return r
}

// fault returns the facts of the report's finding, or nil. The gateway's words are never used.
func (r report) fault() *inspect.Fault {
	if r.Finding == nil {
		return nil
	}
	return new(r.Finding.Fault())
}

// LeftToGateway reports whether a finding turns on names and addresses, which only the gateway sees. The
// client sees all else in a tunnel for itself, and knows better whom it trusts and what became of its command.
func LeftToGateway(kind inspect.Kind) bool {
	return slices.Contains([]inspect.Kind{inspect.WrongCertificate, inspect.DNSServiceMismatch, inspect.DNSStrayRecord, inspect.DNSFailure, inspect.PrivateLink}, kind)
}
