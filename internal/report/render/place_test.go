package render

import (
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

func TestTheMarkIsWhereTheFixIs(t *testing.T) {
	for name, test := range map[string]struct {
		kind     inspect.Kind
		evidence inspect.Evidence
		want     stage
	}{
		"a client refuses a CA":   {inspect.HandshakeFailed, inspect.Evidence{Address: "10.0.0.1", Cause: inspect.CauseClientAlert}, stageClient},
		"a client refuses our CA": {inspect.CANotTrusted, inspect.Evidence{}, stageClient},
		"no roots here":           {inspect.UntrustedCertificate, inspect.Evidence{Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNoRoots}}, stageMachine},
		"a closed port":           {inspect.HandshakeFailed, inspect.Evidence{Address: "10.0.0.1", Cause: inspect.CauseRefused}, stageAddress},
		"a parent refuses":        {inspect.HandshakeFailed, inspect.Evidence{Parent: "squid:3128", Cause: inspect.CauseParentRefused}, stageNetwork},
		"another service's":       {inspect.WrongCertificate, inspect.Evidence{ExpectedService: "azure-blob"}, stageChain},
		"a stale hosts file":      {inspect.WrongCertificate, inspect.Evidence{Provenance: inspect.Provenance{Source: inspect.SourceHostsFile}}, stageChain},
		"an address in the URL":   {inspect.WrongCertificate, inspect.Evidence{Provenance: inspect.Provenance{Source: inspect.SourceLiteral}}, stageName},
		"a name left out":         {inspect.WrongCertificate, inspect.Evidence{}, stageCertificate},
		"a damaged record":        {inspect.BadRecordMAC, inspect.Evidence{Address: "10.0.0.1"}, stageNetwork},
	} {
		item := report.Item{Finding: report.Finding{Kind: test.kind, Evidence: test.evidence}, Target: reporttest.Target("files.test")}
		if got := blamed(item); got != test.want {
			t.Errorf("%s: the mark is on %q, want %q", name, got, test.want)
		}
	}
}
