package run

import (
	"fmt"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/finding/stderrscan"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

func TestLadderClimbsOnEvidenceAndDownWhereDecryptingFails(t *testing.T) {
	a, b := inspect.Target{Host: "a"}, inspect.Target{Host: "b"}
	met := func(findings ...weighed) failedTry { return failedTry{findings: findings} }
	damage := func(target inspect.Target, weight stderrscan.Weight) weighed {
		return weighed{inspect.Finding{Target: target, Kind: inspect.BadRecordMAC, Severity: inspect.Error, Evidence: inspect.Evidence{Obstacle: inspect.ObstacleTunnel}}, weight}
	}
	refusal := weighed{Finding: inspect.Finding{Target: a, Kind: inspect.CANotTrusted, Severity: inspect.Error}}
	healed := weighed{Finding: inspect.Finding{Target: a, Kind: inspect.BadRecordMAC, Severity: inspect.Warning, Outcome: inspect.Healed}}
	noName := weighed{Finding: inspect.Finding{Target: b, Kind: inspect.DNSFailure, Severity: inspect.Error}}
	onRecord := func(try failedTry) failedTry {
		try.onRecord = []inspect.Target{a}
		return try
	}
	// The last step is written as: whether to rerun, whether on the top rung, and how many hosts to decrypt, to record and to tunnel.
	for name, c := range map[string]struct {
		tries []failedTry
		want  string
	}{
		"an ordinary failure":       {[]failedTry{{}}, "false false 0 0 0"},
		"a fault that was got past": {[]failedTry{met(damage(a, stderrscan.Nothing))}, "false false 0 0 0"},
		"suspicion":                 {[]failedTry{met(damage(a, stderrscan.Suspicion))}, "true true 1 0 0"},
		"the same suspicion again":  {[]failedTry{met(damage(a, stderrscan.Suspicion)), met(damage(a, stderrscan.Suspicion))}, "false true 0 0 0"},
		"suspicion of another host": {[]failedTry{met(damage(a, stderrscan.Suspicion)), met(damage(b, stderrscan.Suspicion))}, "true true 1 0 0"},
		"proof":                     {[]failedTry{met(damage(a, stderrscan.Proof))}, "true true 1 1 0"},
		"a refused CA":              {[]failedTry{onRecord(met(refusal))}, "true false 0 0 1"},
		"damage after a refused CA": {[]failedTry{met(refusal), met(damage(a, stderrscan.Proof))}, "true false 0 0 0"},
		"decrypted in vain":         {[]failedTry{onRecord(met())}, "true false 0 0 1"},
		"decrypted, and healed":     {[]failedTry{onRecord(met(healed))}, "false false 0 0 0"},
		"decrypted, and another":    {[]failedTry{onRecord(met(damage(b, stderrscan.Proof)))}, "true true 1 1 0"},
		"decrypted, and a typo":     {[]failedTry{onRecord(met(noName))}, "false false 0 0 0"},
		"a certificate that varies": {[]failedTry{{varies: true}}, "true false 0 0 0"},
		"a Java that went past":     {[]failedTry{{javaUnseen: true}}, "true true 0 0 0"},
	} {
		l, s := newLadder(environ.Ready, true), step{}
		for _, try := range c.tries {
			l, s = l.after(try)
		}
		if got := fmt.Sprint(s.why != "", l.rung == environ.Decrypt, len(s.decrypt), len(s.record), len(s.tunnel)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
