package checkup

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/trust"
)

func TestMachineNamesWhatWillFailBuilds(t *testing.T) {
	roots := trust.Roots(lab.Start(t).Root.Signer.Certificate)
	for want, spoil := range map[string]func(*Machine){
		"":                                     func(*Machine) {},
		"failed: 10.0.0.1:53 does not answer":  func(m *Machine) { m.Resolvers = slices.Insert(m.Resolvers, 0, dnscheck.Server{Address: "10.0.0.1:53"}) },
		"suspect: 10.0.0.1:53 does not answer": func(m *Machine) { m.Resolvers = append(m.Resolvers, dnscheck.Server{Address: "10.0.0.1:53"}) },
		"failed: proxy:3128 cannot be reached": func(m *Machine) { m.Parents = []Parent{{Address: "proxy:3128", Failure: "refused"}} },
		"failed: the system trusts no root":    func(m *Machine) { m.Roots = nil },
		"failed: PIP_CERT names a file":        func(m *Machine) { m.BrokenRoots = []string{"PIP_CERT"} },
		"failed: it says 1970":                 func(m *Machine) { m.Now = time.Unix(60, 0) },
		"suspect: it says":                     func(m *Machine) { m.Parents = []Parent{{Clock: m.Now.Add(time.Hour)}} },
		"suspect: no DNS server is listed":     func(m *Machine) { m.Resolvers = nil },
		"suspect: it says 2200": func(m *Machine) {
			m.Now, m.Roots = time.Date(2200, 6, 1, 0, 0, 0, 0, time.UTC), slices.Concat(roots, roots)
		},
		"suspect: docker0 has 1500 and tun0": func(m *Machine) {
			m.Interfaces = append(m.Interfaces, net.Interface{Name: "tun0", MTU: 1380, Flags: net.FlagUp})
		},
	} {
		m := Machine{
			Resolvers: []dnscheck.Server{{Address: "10.0.0.2:53", Answered: true}}, Way: "direct", Roots: roots, Now: time.Now(),
			Interfaces: []net.Interface{{Name: "docker0", MTU: 1500, Flags: net.FlagUp}, {Name: "down0", MTU: 1280}},
		}
		spoil(&m)
		got := ""
		for _, line := range m.Lines() {
			if line.Health != report.OK {
				got += string(line.Health) + ": " + line.Text
			}
		}
		if !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTargetIsSummedUpInOneLine(t *testing.T) {
	sound := Row{Address: "10.0.0.1", Verdict: verdictOK, Slowest: 40 * time.Millisecond, Session: inspect.Session{Version: "TLS 1.3", Issuer: "Lab"}}
	refused := Row{Address: "10.0.0.2", Verdict: "handshake_failed", Cause: inspect.CauseRefused}
	for want, rows := range map[string][]Row{
		"failed: it has no address":                                                 nil,
		"ok: TLS 1.3, from Lab, in 40 ms":                                           {sound},
		"failed: 10.0.0.2: handshake_failed: refused":                               {refused},
		"suspect: some addresses work, but not 10.0.0.2: handshake_failed: refused": {sound, refused},
	} {
		if line := (&Summary{Rows: rows}).Line(); string(line.Health)+": "+line.Text != want {
			t.Errorf("got %+v, want %q", line, want)
		}
	}
}
