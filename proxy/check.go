package proxy

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
)

// A Checkup is what [Server.Check] saw of a target.
type Checkup struct {
	// Parent is the "host:port" of the parent proxy. Behind one there are no Answers, and one Trial with no address.
	Parent string
	// Answers holds the resolver's answer, and then the reference resolver's if there is one.
	Answers []dnscheck.Answer
	Trials  []Trial
}

// A Trial is a handshake with one address.
type Trial struct {
	Address netip.Addr
	// SecondOpinion marks an address that only the reference resolver gave.
	SecondOpinion bool
	// Seen is nil if no certificate was.
	Seen *inspect.Sighting
	Took time.Duration
	// Fault is empty if common clients would all get on with the address. Cause says how it showed, and Reason why.
	Fault  inspect.Kind
	Cause  inspect.Cause
	Reason inspect.Reason
}

// checkLimit is how many addresses are tried at once.
const checkLimit = 16

// A check is one run of [Server.Check].
type check struct {
	server *Server
	path   dial.Path
}

// A tried is a trial, and the finding that explains it if it has a fault.
type tried struct {
	Trial
	connected bool
	fault     inspect.Fault
}

// Check looks target up afresh and shakes hands with every address, as the
// proxy would for a client. Observers get a handshake for each of the
// resolver's own addresses, and the findings. A host with a final dot stays off the search list.
func (s *Server) Check(ctx context.Context, target inspect.Target) (checkup Checkup) {
	defer s.events.Flush()
	route := dial.Route{Target: target, Tunnelled: true, Emit: s.events.Emit}
	route.Target.Host, route.Absolute = strings.CutSuffix(target.Host, ".")
	if err := s.dialer.Plan(ctx, &route, s.config.Parents); err != nil {
		s.unreachable(s.planFailure(route, err), 0)
		return checkup
	}
	for _, proxy := range route.Parents {
		c := check{s, route.Via(proxy)}
		var results []tried
		checkup, results = c.run(ctx)
		if proxy == nil || !s.dialer.MayLeave(c.path) || proxy == route.Parents[len(route.Parents)-1] {
			c.record(results)
			break
		}
	}
	return checkup
}

func (c check) run(ctx context.Context) (checkup Checkup, results []tried) {
	contacts := []probe.Contact{{}}
	if c.path.Parent != nil {
		checkup.Parent = parent.Target(c.path.Parent).HostPort()
	}
	if c.path.ResolvesHere() {
		checkup.Answers, contacts = c.lookUp(ctx)
	}
	checkup.Trials, results = make([]Trial, len(contacts)), make([]tried, len(contacts))
	var all errgroup.Group
	all.SetLimit(checkLimit)
	for i, contact := range contacts {
		all.Go(func() error {
			results[i] = c.try(ctx, contact)
			checkup.Trials[i] = results[i].Trial
			return nil
		})
	}
	_ = all.Wait() // None returns an error.
	return checkup, results
}

// lookUp asks both resolvers, reports what is wrong with the first answer, and returns a contact for each address.
func (c check) lookUp(ctx context.Context) (answers []dnscheck.Answer, contacts []probe.Contact) {
	began, config := time.Now(), &c.server.config
	add := func(answer dnscheck.Answer) {
		answers = append(answers, answer)
		for _, address := range answer.Addresses {
			if !slices.ContainsFunc(contacts, func(a probe.Contact) bool { return a.Address == address }) {
				contacts = append(contacts, probe.Contact{Address: address, Answer: &answer})
			}
		}
	}
	answer := config.Resolver.Trace(ctx, config.Resolver.Fresh(ctx, c.path.Name()))
	add(answer)
	var opinion dnscheck.Answer
	if config.Reference != nil && answer.Source != inspect.SourceLiteral {
		opinion = config.Reference.Fresh(ctx, c.path.Name())
		add(opinion)
	}

	faults := dnscheck.CrossCheck(answer)
	if len(answer.Addresses) > 0 {
		if note, ok := dnscheck.PublicPath(answer, answer.Addresses[0]); ok {
			note.Fate, note.Evidence.Status = inspect.WentOn, 0 // No request was sent, so there is no 403 to explain.
			faults = append(faults, note)
		}
	} else {
		faults = append(faults, probe.WithOpinion(dnscheck.Failure(answer), opinion))
		c.path.Emit(inspect.Handshake{Time: time.Now(), Target: c.path.Target, Result: inspect.ResultDNSFailed, Duration: time.Since(began)})
	}
	for _, found := range faults {
		c.server.diagnoser.Report(c.path, found)
	}
	return answers, contacts
}

func (c check) try(ctx context.Context, a probe.Contact) tried {
	ctx, cancel := context.WithTimeout(ctx, probe.Budget)
	defer cancel()
	spec := inspect.Probe{Name: c.path.Target.Host, ALPN: []string{"h2", "http/1.1"}, PostQuantum: true}
	began := time.Now()
	result := c.server.prober.Run(ctx, c.path, a.Address, dial.Conn{}, spec)
	result.Close() // Some servers take one connection at a time.
	t := tried{connected: result.Connected, Trial: Trial{
		Address: a.Address, SecondOpinion: a.Answer != nil && a.Answer.Source == inspect.SourceReference, Seen: result.Seen, Took: time.Since(began),
	}}
	found, faulty := c.server.diagnoser.Examine(c.path, a, spec, result)
	if faulty {
		t.fault, t.Fault, t.Cause, t.Reason = found, found.Kind, found.Evidence.Cause, found.Evidence.Reason
	}
	return t
}

func (c check) record(results []tried) {
	reachable := slices.ContainsFunc(results, func(t tried) bool { return t.connected && !t.SecondOpinion })
	for _, t := range results {
		if !t.SecondOpinion {
			c.recordTrial(t, reachable)
		}
	}
}

func (c check) recordTrial(t tried, reachable bool) {
	handshake := inspect.Handshake{Time: time.Now(), Target: c.path.Target, Result: inspect.ResultOK, Address: probe.AddressText(t.Address), Duration: t.Took}
	if t.Seen != nil {
		handshake.Session = t.Seen.Session
	}
	if t.Fault != "" {
		if t.fault.Fate == inspect.Stopped {
			handshake.Result = probe.ResultOf(t.fault)
		}
		if !t.connected {
			handshake.Result = inspect.ResultConnectFailed
		}
		// Clients move on from an address that takes no connection, and many machines have no IPv6.
		if !t.connected && reachable {
			t.fault.Fate = inspect.Unknown
			if t.Address.Is6() {
				t.fault.Fate = inspect.WentOn
			}
		}
		c.server.diagnoser.Report(c.path, t.fault)
	}
	c.path.Emit(handshake)
}
