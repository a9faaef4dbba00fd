package dnscheck

import (
	"context"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A Server is one that a [Resolver] depends on, and how it took a question.
type Server struct {
	Address string
	// Answered says that a reply came, whatever it said.
	Answered bool
	Took     time.Duration
}

// Servers asks each of them, in the order in which they are listed, about the root zone. That gives no name away.
func (r *Resolver) Servers(ctx context.Context) []Server {
	addresses := []string{r.config.Server}
	if r.config.Server == "" {
		addresses, _ = r.settings.get(r.now(), false).route("example.com.")
	}
	ctx, cancel := context.WithTimeout(ctx, slowLookup)
	defer cancel()
	servers := make([]Server, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			began := time.Now()
			reply, trouble := client{server: address, pace: r.pace}.ask(ctx, dns.Question{Name: ".", Qtype: dns.TypeNS, Qclass: dns.ClassINET})
			servers[i] = Server{address, reply != nil || trouble.Failure == inspect.CauseResolverError, time.Since(began)}
		})
	}
	asking.Wait()
	return servers
}
