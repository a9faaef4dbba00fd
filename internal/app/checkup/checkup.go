// Package checkup sums up the rounds of "tlsmedic check" for one target, and draws them.
package checkup

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// A Summary holds each different answer and each different handshake once, with a count.
type Summary struct {
	inspect.Target
	Rounds  int      `json:"rounds"`
	Parent  string   `json:"parent,omitempty"`
	Answers []Answer `json:"answers"`
	Rows    []Row    `json:"addresses"`
}

// An Answer is what a resolver said.
type Answer struct {
	inspect.Provenance
	Addresses []string      `json:"addresses,omitempty"`
	Failure   inspect.Cause `json:"failure,omitempty"`
	// Withheld marks a reference resolver that was not asked, because the name is local.
	Withheld bool `json:"withheld,omitempty"`
	Count    int  `json:"count"`
}

// A Row is how an address answered a handshake.
type Row struct {
	Address       string `json:"address,omitempty"`
	SecondOpinion bool   `json:"from_reference,omitempty"`
	inspect.Session
	Service                string   `json:"served_service,omitempty"`
	Names                  []string `json:"names,omitempty"`
	NameCount              int      `json:"name_count,omitempty"`
	WantsClientCertificate bool     `json:"wants_client_certificate,omitempty"`
	// Verdict is "ok" or a kind of finding.
	Verdict string         `json:"verdict"`
	Cause   inspect.Cause  `json:"cause,omitempty"`
	Reason  inspect.Reason `json:"reason,omitempty"`
	Slowest time.Duration  `json:"slowest_ns"`
	Count   int            `json:"count"`
}

const verdictOK = "ok"

// New returns a summary of no rounds yet.
func New(target inspect.Target) *Summary {
	target.Host = strings.TrimSuffix(target.Host, ".")
	return &Summary{Target: target, Answers: []Answer{}, Rows: []Row{}}
}

// Add counts one round.
func (s *Summary) Add(round proxy.Checkup) {
	s.Rounds++
	s.Parent = round.Parent
	for _, answer := range round.Answers {
		s.addAnswer(answerOf(answer))
	}
	for _, trial := range round.Trials {
		s.addRow(rowOf(trial))
	}
}

// addAnswer takes no notice of the TTL, which counts down, nor of the order of addresses, which rotates.
func (s *Summary) addAnswer(answer Answer) {
	essence := func(a Answer) Answer {
		a.TTL, a.Count, a.Addresses = 0, 0, slices.Sorted(slices.Values(a.Addresses))
		return a
	}
	if i := slices.IndexFunc(s.Answers, func(a Answer) bool { return reflect.DeepEqual(essence(a), essence(answer)) }); i >= 0 {
		s.Answers[i].Count++
	} else {
		s.Answers = append(s.Answers, answer)
	}
}

func (s *Summary) addRow(row Row) {
	essence := func(r Row) Row {
		r.Slowest, r.Count = 0, 0
		return r
	}
	if i := slices.IndexFunc(s.Rows, func(r Row) bool { return reflect.DeepEqual(essence(r), essence(row)) }); i >= 0 {
		s.Rows[i].Count++
		s.Rows[i].Slowest = max(s.Rows[i].Slowest, row.Slowest)
	} else {
		s.Rows = append(s.Rows, row)
	}
}

func answerOf(from dnscheck.Answer) Answer {
	answer := Answer{Provenance: from.Provenance, Failure: from.Failure, Withheld: from.Withheld, Count: 1}
	for _, address := range from.Addresses {
		answer.Addresses = append(answer.Addresses, address.String())
	}
	return answer
}

func rowOf(trial proxy.Trial) Row {
	row := Row{SecondOpinion: trial.SecondOpinion, Verdict: string(trial.Fault), Cause: trial.Cause, Reason: trial.Reason, Slowest: trial.Took, Count: 1}
	if trial.Address.IsValid() {
		row.Address = trial.Address.String()
	}
	if trial.Fault == "" {
		row.Verdict = verdictOK
	}
	if seen := trial.Seen; seen != nil {
		row.Session, row.Service, row.WantsClientCertificate = seen.Session, seen.Service, seen.WantsClientCertificate
		row.Names, row.NameCount = seen.Certificate.Names, seen.Certificate.NameCount
	}
	return row
}
