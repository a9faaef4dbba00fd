package main

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/metrics"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	// stages is how many times the traffic stops, so that the process can be measured at rest.
	stages = 10
	// minRequests gives every lane a request in every stage.
	minRequests = 100 * stages
	// stallTimeout is short, since every stall costs this long, yet above any pause of a busy machine.
	stallTimeout = 500 * time.Millisecond
	// problemLimit is how many broken promises are spelled out.
	problemLimit = 20
)

// A soak is one run: the lanes, and what has gone wrong on them.
type soak struct {
	lanes []*lane

	mu       sync.Mutex
	problems []error
}

func run(out io.Writer, requests int, seed uint64) error {
	l := lab.New()
	defer l.Close()
	s := newSoak(l, requests, seed)

	var intercepted []string
	for _, lane := range s.lanes {
		if !lane.tunnel {
			intercepted = append(intercepted, lane.host)
		}
	}
	collector := report.NewCollector(report.CollectorOptions{})
	p, err := rig.Start(l, proxy.Config{
		Observers:      []proxy.Observer{collector, metrics.New(metrics.Options{})},
		FingerprintKey: []byte("soak"),
		StallTimeout:   stallTimeout,
	}, intercepted...)
	if err != nil {
		return err
	}
	for _, lane := range s.lanes {
		lane.connect(l, p)
	}
	growth := s.drive(out, p)
	if err := errors.Join(p.Stop(), growth, s.summarize(out), errors.Join(s.problems...)); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe proxy's own count: %s\n", collector.Report().Headline())
	fmt.Fprintln(out, "No wrong byte, nothing sent twice, no healable failure, no growth.")
	return nil
}

func newSoak(l *lab.Lab, requests int, seed uint64) *soak {
	s, corpus := new(soak), lab.Bytes(seed, corpusSize)
	for _, profile := range profiles {
		for _, http2 := range []bool{false, true} {
			lane := newLane(profile, http2, requests*profile.percent/100, seed+uint64(len(s.lanes))<<32)
			lane.corpus, lane.complain = corpus, s.complain
			l.Site(lane.host, lane.origin)
			s.lanes = append(s.lanes, lane)
		}
	}
	return s
}

// drive runs the stages, and stops after one that broke a promise. It returns what has grown.
func (s *soak) drive(out io.Writer, p *rig.Proxy) error {
	var samples []usage
	start := time.Now()
	fmt.Fprintln(out, "requests  faults     heap  goroutines  descriptors     time")
	for stage := 1; stage <= stages && !s.troubled(); stage++ {
		var running sync.WaitGroup
		for _, lane := range s.lanes {
			running.Go(func() { lane.drive(len(lane.arrivals) * stage / stages) })
		}
		running.Wait()

		last := measureAtRest(p, s.lanes)
		samples = append(samples, last)
		var sent, faults int
		for _, lane := range s.lanes {
			sent, faults = sent+lane.next, faults+lane.origin.Link.Hits()
		}
		fmt.Fprintf(out, "%8d  %6d  %3.0f MiB  %10d  %11d  %7s\n",
			sent, faults, float64(last.heap)/(1<<20), last.goroutines, last.descriptors, time.Since(start).Round(time.Second))
	}
	return grown(samples)
}

// summarize prints each lane's counts, and fails if one proved nothing or lost more than its faults explain.
func (s *soak) summarize(out io.Writer) (err error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nlane\trequests\tconnections\tfaults\tfailed, unsafe to heal\tfailed, damaged at every attempt")
	for _, lane := range s.lanes {
		faults, lost := lane.origin.Link.Hits(), int(lane.unhealable.Load())
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", lane.host, lane.next, lane.origin.Connections(), faults, lost, lane.outlasted.Load())
		if faults == 0 && !s.troubled() {
			err = errors.Join(err, fmt.Errorf("%s: no fault struck, so send more requests", lane.host))
		}
		if lost > faults*lane.workers {
			err = errors.Join(err, fmt.Errorf("%s: %d faults cannot explain %d failures", lane.host, faults, lost))
		}
	}
	return errors.Join(err, table.Flush())
}

func (s *soak) complain(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.problems) < problemLimit {
		s.problems = append(s.problems, err)
	}
}

func (s *soak) troubled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.problems) > 0
}
