// Package steer chooses the address that serves a client. It resolves the name,
// connects, and looks further if that address is dead or shows the wrong certificate.
package steer

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/probe"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

// connectBudget covers the look-up and the TCP handshake, four lost SYNs included.
const connectBudget = 16 * time.Second

// Config is what a [Steerer] needs.
type Config struct {
	Dialer    *dial.Dialer
	Prober    *probe.Prober
	Diagnoser *probe.Diagnoser
	Tasks     *task.Group
	// Now is the clock by which handshakes age.
	Now func() time.Time

	Resolver *dnscheck.Resolver
	// Reference is a second opinion, asked only after a failure. Nil means none.
	Reference           *dnscheck.Resolver
	AllowPublicFallback bool
	ObserveOnly         bool
}

// A Steerer is safe for concurrent use.
type Steerer struct {
	config  Config
	history *addressHistory
	slow    slowConnects
}

// New returns a steerer that knows no address yet.
func New(config Config) *Steerer {
	return &Steerer{config: config, history: newAddressHistory(), slow: slowConnects{running: map[*Handshake]runningConnect{}}}
}

// A ForbiddenError is a target whose address the guard objects to.
type ForbiddenError struct{ Detail string }

func (e *ForbiddenError) Error() string { return e.Detail }

// A selection is the choice of an address for one connection.
type selection struct {
	config  *Config
	history *addressHistory
	path    dial.Path
	answer  *dnscheck.Answer // nil until resolved, and behind a parent
	// noSteerReason is why the selection must stay with the answer's own addresses, if it must.
	noSteerReason inspect.Obstacle
	// withheld is a public address that might have done, had it been allowed.
	withheld netip.Addr
}

func (s *Steerer) newSelection(route dial.Route) *selection {
	sel := &selection{config: &s.config, history: s.history, path: route.First()}
	if s.config.ObserveOnly {
		sel.noSteerReason = inspect.ObstacleObserveOnly
	}
	return sel
}

// open returns a connected candidate, by the first of the route's ways that can be reached.
// Its error is a [*ForbiddenError] or a [*probe.Failure].
func (s *selection) open(ctx context.Context, prepareProbe bool) (c *candidate, err error) {
	for _, proxy := range s.path.Parents {
		s.path.Parent, s.answer = proxy, nil
		c, err = s.openPath(ctx, prepareProbe)
		failed, _ := errors.AsType[*probe.Failure](err)
		if failed == nil || ctx.Err() != nil || !s.config.Dialer.MayLeave(s.path) {
			break
		}
	}
	return c, err
}

func (s *selection) openPath(ctx context.Context, prepareProbe bool) (*candidate, error) {
	ctx, cancel := context.WithTimeout(ctx, connectBudget)
	defer cancel()
	candidates, err := s.candidates(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(candidates) == 0:
		return s.withoutAddress(ctx)
	case prepareProbe:
		defer s.config.Prober.Prepare(s.path, candidates[0].address)()
	}
	return s.connectFirst(ctx, candidates)
}

// candidates resolves the target, unless a parent does.
func (s *selection) candidates(ctx context.Context) ([]*candidate, error) {
	if !s.path.ResolvesHere() {
		if literal, err := netip.ParseAddr(s.path.Target.Host); err == nil {
			return []*candidate{{}}, s.vet(literal)
		}
		return []*candidate{{}}, nil
	}
	s.answer = &dnscheck.Answer{Host: s.path.Target.Host, Addresses: s.path.Addresses, Provenance: inspect.Provenance{Source: inspect.SourceLiteral}}
	if len(s.path.Addresses) == 0 {
		*s.answer = s.resolve(ctx, s.config.Resolver.Lookup)
	}
	return s.ordered(), s.vet(s.answer.Addresses...)
}

func (s *selection) vet(addresses ...netip.Addr) error {
	for _, address := range addresses {
		if objection := s.objection(address); objection != "" {
			return &ForbiddenError{s.path.Target.HostPort() + ": " + objection}
		}
	}
	return nil
}

func (s *selection) objection(address netip.Addr) string {
	return s.config.Dialer.Guard.Objection(netip.AddrPortFrom(address, uint16(s.path.Target.Port)))
}

// resolve looks the target up, and has a new answer cross-checked.
func (s *selection) resolve(ctx context.Context, lookup func(context.Context, string) dnscheck.Answer) dnscheck.Answer {
	answer := lookup(ctx, s.path.Name())
	if answer.Took > 0 {
		s.path.Emit(inspect.Timing{Step: inspect.StepDNS, Target: s.path.Target, Duration: answer.Took})
		s.config.Diagnoser.CrossCheck(s.path, answer)
	}
	return answer
}

// connectFirst races the candidates, and looks further if none connects.
func (s *selection) connectFirst(ctx context.Context, candidates []*candidate) (*candidate, error) {
	first := candidates[0]
	race := &search{selection: s, goal: goalConnection, first: first, queue: candidates[1:], try: s.connect}
	winner := race.run(ctx)
	switch {
	case winner == nil:
		found := s.config.Diagnoser.Unreached(s.path, first.contact())
		if found.Evidence.Gateway == "" { // A gateway's own finding names its own obstacle.
			s.obstacle().Mark(&found)
		}
		return nil, &probe.Failure{Path: s.path, Fault: found, Result: inspect.ResultConnectFailed, Challenges: dial.ChallengesOf(first.err)}
	case winner == first:
	case winner.answer == s.answer: // Any client would have done the same.
		s.history.prefer(s.path, winner, first)
	default:
		s.history.prefer(s.path, winner, first)
		s.config.Diagnoser.Healed(s.path, winner.address, false, contactsOf(first))
	}
	return winner, nil
}

// withoutAddress asks the reference resolver. Its address is used only if the
// user's own resolver is down: "no such name" is an answer, and may be a policy.
func (s *selection) withoutAddress(ctx context.Context) (*candidate, error) {
	failure := &probe.Failure{Path: s.path, Fault: dnscheck.Failure(s.config.Resolver.Trace(s.config.Tasks.Context(), *s.answer)), Result: inspect.ResultDNSFailed}
	if s.config.Reference == nil {
		return nil, failure
	}
	opinion := s.config.Reference.Lookup(ctx, s.path.Name())
	failure.Fault = probe.WithOpinion(failure.Fault, opinion)
	down := s.answer.Failure == inspect.CauseResolverSilent || s.answer.Failure == inspect.CauseResolverError
	if !down || s.noSteerReason != "" {
		return nil, failure
	}
	for _, c := range candidatesOf(&opinion) {
		if s.mayMove(netip.Addr{}, c.address) {
			s.connect(ctx, c)
		}
		if c.connected {
			probe.MarkHealed(&failure.Fault, inspect.RemedyOtherAddress, c.address)
			s.config.Diagnoser.Report(s.path, failure.Fault)
			return c, nil
		}
	}
	return nil, failure
}

var errUnverified = errors.New("the address could not be verified")

// connect opens c's connection. An address that the resolver does not give now must show the right certificate first.
func (s *selection) connect(ctx context.Context, c *candidate) {
	if c.needsProof() && !s.verifies(ctx, c.address) {
		c.err = errUnverified
		return
	}
	s.dial(ctx, c)
}

func (s *selection) verifies(ctx context.Context, address netip.Addr) bool {
	prober := s.config.Prober
	return !s.path.Plain && !prober.Barred(s.path.Target) &&
		probe.Verified(prober.Of(s.path, address, inspect.Probe{Name: s.path.Target.Host}, false).Wait(ctx))
}

func (s *selection) dial(ctx context.Context, c *candidate) {
	connect := s.config.Prober.Dial
	if c.small {
		connect = s.config.Prober.DialSmall
	}
	c.conn, c.err = connect(ctx, s.path, c.address)
	c.connected, c.first = c.err == nil, c.conn.Early
}

// mayMove reports whether a client that was meant for one address may be taken to another.
func (s *selection) mayMove(from, to netip.Addr) bool {
	if s.objection(to) != "" {
		return false
	}
	allowed := dnscheck.MayMove(from, to, s.config.AllowPublicFallback)
	if !allowed {
		s.withheld = to
	}
	return allowed
}

// obstacle says why a search found nothing.
func (s *selection) obstacle() probe.Obstacle {
	switch {
	case s.noSteerReason != "":
		return probe.Obstacle{Reason: s.noSteerReason}
	case !s.path.ResolvesHere():
		return probe.Obstacle{Reason: inspect.ObstacleParent}
	case s.answer.Pinned():
		return probe.Obstacle{Reason: inspect.ObstaclePinned}
	case s.withheld.IsValid():
		return probe.Obstacle{Reason: inspect.ObstacleWouldGoPublic, Withheld: s.withheld}
	}
	return probe.Obstacle{Reason: inspect.ObstacleNoBetterAddress}
}
