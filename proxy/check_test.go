package proxy

import (
	"slices"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestCheckTriesEveryAddressOfBothResolvers(t *testing.T) {
	w := newWorld(t, false)
	w.azure()
	w.DNS.Set(blob, lab.At(blobIP, "fd00::9", vaultIP, "10.1.0.99"))
	w.reference(blobIP, tableIP)
	w.proxy()
	var got []string
	for _, trial := range w.server.Check(t.Context(), inspect.Target{Host: blob, Port: w.Port}).Trials {
		got = append(got, trial.Address.String()+" "+string(trial.Fault))
	}
	slices.Sort(got)
	if !slices.Equal(got, []string{"10.1.0.4 wrong_certificate", "10.1.0.5 wrong_certificate", "10.1.0.7 ", "10.1.0.99 handshake_failed", "fd00::9 handshake_failed"}) {
		t.Errorf("%q", got)
	}
	// A client would fail only at the first, and never meets the reference resolver's addresses.
	w.wantFindings(
		want{address: vaultIP, severity: inspect.Error},
		want{address: "10.1.0.99", severity: inspect.Warning},
		want{address: "fd00::9", severity: inspect.Info},
	)
}
