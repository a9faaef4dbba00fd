package process

import (
	"context"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

const (
	// restFactor keeps sampling to a fiftieth of one core. A sample that is slow only because the machine is busy must not blind it for long.
	restFactor  = 50
	longestRest = 500 * time.Millisecond
	// sampleLimit bounds each list of a sample.
	sampleLimit = 256
)

// A Sample is what was seen of this process's descendants. It can miss a short process or connection.
type Sample struct {
	Places map[Place]bool
	// Connections are those that they made over TCP, other than to each other. See [SeesSockets].
	Connections []Connection
}

// A Place is a program, and the folder that it worked in.
type Place struct{ Program, Dir string }

// A Connection is a program's to one destination.
type Connection struct {
	Program string
	To      netip.AddrPort
	// Names are the hosts of the URLs among its arguments. One of them may be the destination's.
	Names []string
}

// Programs returns their names, in order.
func (s Sample) Programs() []string {
	names := map[string]bool{}
	for place := range s.Places {
		names[place.Program] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// Sample looks at the family until ctx ends.
func (f Family) Sample(ctx context.Context) Sample {
	sample := Sample{Places: map[Place]bool{}}
	descends, sockets := map[int]bool{}, socketSampler{}
	for rest := samplePeriod; ; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return sample
		}
		began, known := time.Now(), descends
		descends = map[int]bool{}
		var descendants []int
		for _, pid := range f.members() {
			ours, seen := known[pid]
			if descends[pid] = ours || !seen && isDescendant(pid); descends[pid] {
				descendants = append(descendants, pid)
			}
		}
		for _, pid := range descendants {
			if len(sample.Places) < sampleLimit {
				sample.Places[Place{programOf(pid), dirOf(pid)}] = true
			}
		}
		for pid, destinations := range sockets.newConnections(descendants) {
			sample.add(pid, destinations)
		}
		rest = min(max(samplePeriod, restFactor*time.Since(began)), longestRest)
	}
}

func (s *Sample) add(pid int, destinations []netip.AddrPort) {
	program := programOf(pid)
	for _, to := range destinations {
		if len(s.Connections) == sampleLimit || slices.ContainsFunc(s.Connections, func(c Connection) bool { return c.Program == program && c.To == to }) {
			continue
		}
		c := Connection{Program: program, To: to}
		for _, arg := range argsOf(pid) {
			if u, err := url.Parse(arg); err == nil && u.Hostname() != "" {
				c.Names = append(c.Names, u.Hostname())
			}
		}
		s.Connections = append(s.Connections, c)
	}
}
