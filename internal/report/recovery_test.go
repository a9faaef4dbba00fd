package report_test

import (
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

// play observes a record each second: "x" is a failed handshake and "." a good one,
// "!" a download that broke at 1,000 bytes, and "s" and "L" a smaller and a larger one that ended well.
func play(c *report.Collector, script string) report.Host {
	target := reporttest.Target(reporttest.Assets)
	for second, step := range script {
		at := reporttest.At(second)
		c.Observe(map[rune]inspect.Record{
			'x': inspect.Handshake{Time: at, Target: target, Result: inspect.ResultWrongCertificate},
			'.': inspect.Handshake{Time: at, Target: target, Result: inspect.ResultOK},
			'!': inspect.Finding{Time: at, Target: target, Kind: inspect.BadRecordMAC, Severity: inspect.Error, Evidence: inspect.Evidence{Offset: 1000}},
			's': inspect.Transfer{Time: at, Target: target, Received: 10},
			'L': inspect.Transfer{Time: at, Target: target, Received: 5000},
		}[step])
	}
	return c.Report().Hosts[0]
}

func TestRecovery(t *testing.T) {
	const no = -1
	for script, second := range map[string]int{
		"...": no, "..xx": no, "xxx.": 3, ".....x..": 6,
		"x..x..x...": no, "x..x.....": 4, "x" + strings.Repeat(".", 99) + "x" + strings.Repeat(".", 21): 101,
		".!L": no, ".!L.s": no, ".!L.L": 3,
	} {
		h := play(report.NewCollector(report.CollectorOptions{}), script)
		if h.Recovered.IsZero() != (second == no) || second != no && !h.Recovered.Equal(reporttest.At(second)) {
			t.Errorf("%s: recovered since %v", script, h.Recovered)
		}
	}
}

func TestACommandsFailureStaysAFailure(t *testing.T) {
	c := report.NewCollector(report.CollectorOptions{})
	c.SetRun(report.Run{ExitCode: new(1)})
	if h := play(c, "x."); !h.Recovered.IsZero() || h.Health != report.Failed {
		t.Errorf("got %+v", h)
	}
}

func TestOneAgentDoesNotClearAnothersLink(t *testing.T) {
	broken := reporttest.Build("agent-1", 0, reporttest.Fault(reporttest.Assets, inspect.BadRecordMAC, inspect.Error))
	for agent, recovered := range map[string]bool{"agent-1": true, "agent-2": false} {
		if h := merged(t, broken, reporttest.Build(agent, 5)).Hosts[0]; h.Recovered.IsZero() == recovered {
			t.Errorf("after a good build on %s: recovered since %v", agent, h.Recovered)
		}
	}
}
