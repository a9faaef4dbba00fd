package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// RefusedHello explains a server that met the client's hello with an alert, a
// reset, a close, silence or something other than TLS. It makes at most 19 connections.
func (s Server) RefusedHello(ctx context.Context, cause inspect.Cause) Result {
	h := s.hello(ctx)
	if cause == inspect.CauseSilent {
		return s.silence(ctx, h)
	}
	switch again := s.sendAll(ctx, h)[0]; {
	case cause == inspect.CauseNotTLS:
		return Result{Diagnosis: again.foreign}
	case again.answered:
		return because(inspect.ReasonNotRepeated)
	}
	return s.vary(ctx, h, cause)
}

// silence varies the path and the hello at the same time, since each try may have to be waited out.
// The path comes first: where large packets are lost, a small hello works too.
func (s Server) silence(ctx context.Context, h hello) Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	varied := make(chan Result)
	go func() { varied <- s.vary(ctx, h, inspect.CauseSilent) }()
	if s.needsSmallSegments(ctx) {
		cancel()
		<-varied
		return because(inspect.ReasonPathMTU)
	}
	return <-varied
}

func (s Server) vary(ctx context.Context, h hello, cause inspect.Cause) Result {
	variations := variationsOf(h, s.Probe.Name, s.Control)
	hellos := make([]hello, len(variations))
	for i, v := range variations {
		hellos[i] = v.hello
	}
	i := slices.IndexFunc(s.sendAll(ctx, hellos...), func(f flight) bool { return f.answered })
	switch {
	case ctx.Err() != nil:
		return Result{}
	case i < 0:
		return because(inspect.ReasonNoHelloWorks)
	}
	// A server that fails at random, or has just come back, lets any variation win. So the difference must show again.
	again := s.sendAll(ctx, h, hellos[i], h)
	if again[0].answered || again[2].answered || !again[1].answered {
		return because(inspect.ReasonNotRepeated)
	}
	if weak := weakDH(again[1]); weak.Reason != "" && s.Hello == nil {
		return Result{Diagnosis: weak} // Go lacks the suite, and the clients that have it refuse its group.
	}
	return variations[i].conclude(h, again[1], cause)
}

// LargePackets finds a path that loses full-sized packets and carries smaller
// ones. It is for a connection that hung after its handshake. A sound path costs one connection.
func (s Server) LargePackets(ctx context.Context) Result {
	seen, err := s.shakeHands(ctx, s.largeProbe(), false)
	if seen == nil && inspect.Classify(err).Cause == inspect.CauseSilent && s.needsSmallSegments(ctx) {
		return because(inspect.ReasonPathMTU)
	}
	return Result{}
}

func (s Server) needsSmallSegments(ctx context.Context) bool {
	small := []bool{false, true, false}
	worked := race(ctx, len(small), func(ctx context.Context, i int) bool {
		seen, _ := s.shakeHands(ctx, s.largeProbe(), small[i])
		return seen != nil
	})
	return slices.Equal(worked, small)
}

// largeProbe has a hello that fills a packet, with the help of protocol names that no server knows.
func (s Server) largeProbe() inspect.Probe {
	probe := s.Probe
	probe.PostQuantum = true
	if len(probe.ALPN) == 0 {
		probe.ALPN = []string{"h2", "http/1.1"}
	}
	probe.ALPN = append(slices.Clone(probe.ALPN), strings.Repeat("x", 200))
	return probe
}
