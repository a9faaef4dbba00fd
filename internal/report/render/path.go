package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// A stop is one box in the picture of a finding.
type stop struct {
	Stage stage
	// Values is empty where nothing is known.
	Values, Notes []string
	Blamed        bool
	// Instead is what healed the fault at this stop.
	Instead string
}

// newPath returns nil for failed handshakes that have no finding, and so no evidence.
func newPath(i report.Item) []stop {
	if i.Kind == report.UnexplainedKind {
		return nil
	}
	e := &i.Evidence
	fault := blamed(i)
	path := []stop{nameStop(i.Target.Host, e), chainStop(e), addressStop(e)}
	// The other stages are drawn only where they matter, to leave room for long names.
	switch fault {
	case stageNetwork:
		path = slices.Insert(path, 2, networkStop(e))
	case stageClient, stageMachine:
		path = slices.Insert(path, 0, nearStop(fault, e))
	}
	if fault != stageNetwork || e.Issuer != "" {
		path = append(path, certificateStop(i))
	}
	for n := range path {
		path[n].Blamed = path[n].Stage == fault
	}
	return path
}

func nearStop(where stage, e *inspect.Evidence) stop {
	s := stop{Stage: where}
	if e.Cause == inspect.CauseClientAlert {
		s.note("", words.Join(": ", "refused the handshake", e.Detail))
	} else {
		s.note("", "its own settings")
	}
	return s
}

func networkStop(e *inspect.Evidence) stop {
	s := stop{Stage: stageNetwork}
	if e.Offset > 0 {
		where := " broke at "
		if e.Cause == inspect.CauseTwoAlerts || e.Cause == inspect.CauseCommandSaid {
			where = " broke within the first "
		}
		s.note(cmp.Or(string(e.Direction), "transfer")+where, words.Bytes(e.Offset))
	}
	s.note("parent proxy ", e.Parent)
	s.note("gateway ", e.Gateway)
	s.note("inspected by ", e.Inspector)
	if len(s.Notes) == 0 {
		s.note("", "between here and the server")
	}
	return s
}

// note adds value, after a prefix, if there is one.
func (s *stop) note(prefix, value string) {
	if value != "" {
		s.Notes = append(s.Notes, prefix+value)
	}
}

func title(service string) string {
	if service == "" {
		return ""
	}
	return cmp.Or(cloud.Service(service).Title(), service)
}

func nameStop(host string, e *inspect.Evidence) stop {
	s := stop{Stage: stageName, Values: []string{host}}
	s.note("", title(e.ExpectedService))
	s.note("the hello named ", e.SNI)
	return s
}

func chainStop(e *inspect.Evidence) stop {
	s := stop{Stage: stageChain, Values: e.Chain}
	switch {
	case e.Source == inspect.SourceHostsFile:
		s.Values = []string{fmt.Sprintf("%s, line %d", cmp.Or(e.HostsFile, "hosts file"), e.HostsLine)}
	case e.Source == inspect.SourceLiteral:
		s.note("", "none: the client named the address")
	case len(e.Chain) == 0 && e.Resolver != "":
		s.Values = []string{"no CNAME"}
	case e.Source == inspect.SourceSystem && e.Resolver == "":
		s.note("", "the system's resolver")
	}
	s.note("resolver ", e.Resolver)
	if e.TTL > 0 {
		s.note("TTL ", fmt.Sprintf("%d s", e.TTL))
	}
	s.note("search domain ", e.SearchDomain)
	s.note("stray: ", words.FirstOf(e.Strays))
	return s
}

func addressStop(e *inspect.Evidence) stop {
	s := stop{Stage: stageAddress}
	if e.Address != "" {
		s.Values = []string{e.Address}
	}
	s.note("through the parent proxy ", e.Parent)
	s.note("also the address of ", e.Neighbour)
	if e.Remedy == inspect.RemedyOtherAddress {
		s.Instead = e.BetterAddress
	}
	return s
}

func certificateStop(i report.Item) stop {
	s, e := stop{Stage: stageCertificate}, &i.Evidence
	if len(e.Names) > 0 {
		s.Values = []string{e.Names[0]}
		if more := max(e.NameCount, len(e.Names)) - 1; more > 0 {
			s.Values[0] += " +" + words.Number(more)
		}
		s.note("", title(e.ServedService))
	}
	switch {
	case e.SelfSigned:
		s.note("", "self-signed")
	case e.Issuer != "":
		s.note("issued by ", e.Issuer)
	}
	if i.Kind == inspect.ExpiredCertificate {
		s.note("valid ", words.Join(" to ", words.Date(e.NotBefore), words.Date(e.NotAfter)))
	}
	return s
}
