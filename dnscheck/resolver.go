package dnscheck

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// longestLife caps a TTL, so that a corrected record is soon noticed.
	longestLife = 5 * time.Minute
	// shortLife is for answers with no TTL to go by: the system's, and those that lack a family.
	shortLife = 5 * time.Second
	// failureLife spares a resolver a storm of retries, yet hardly delays a name that has just been created.
	failureLife = time.Second
)

// Config says where a [Resolver] gets its answers. The zero value uses the system's resolver.
type Config struct {
	// Server is a DNS server to ask instead, as [ParseServer] returns it. There is no fallback to the system.
	Server string
	// HostsFile and ResolvConf replace this system's files.
	HostsFile, ResolvConf string
	// Reference makes the resolver a second opinion. It reads no hosts file, uses
	// no search list, and is never asked about a name that has only a local meaning.
	Reference bool
}

// A Resolver looks names up and remembers what it saw. It is safe for
// concurrent use. It needs no closing: work stops when no caller waits for it.
type Resolver struct {
	config     Config
	hosts      *watched[hostsTable]
	settings   *watched[settings]
	answers    *cache
	traces     *cache
	neighbours *neighbours
	nss        nameService

	// Tests replace these.
	now    func() time.Time
	system lookupFunc
	pace   pace
}

// NewResolver returns a resolver. It reads no file until the first look-up.
func NewResolver(config Config) *Resolver {
	config.HostsFile = cmp.Or(config.HostsFile, systemHostsFile())
	r := &Resolver{
		config:     config,
		hosts:      watchFile(config.HostsFile, parseHosts),
		settings:   systemSettings(),
		neighbours: newNeighbours(),
		now:        time.Now,
		nss:        newNameService("/etc/nsswitch.conf", getent, net.DefaultResolver.LookupNetIP),
		pace:       defaultPace(),
	}
	r.system = r.nss.lookup
	if config.ResolvConf != "" {
		r.settings = watchResolvConf(config.ResolvConf)
	}
	now := func() time.Time { return r.now() }
	r.answers, r.traces = newCache(now), newCache(now)
	return r
}

// Lookup returns the addresses of host, from the cache while their TTL lasts.
// IP literals, the hosts file and "localhost" come first, and cause no query.
// A host with a final dot stays off the search list.
// Callers that ask at the same time share one query, which outlives any one of them.
func (r *Resolver) Lookup(ctx context.Context, host string) Answer { return r.lookup(ctx, host, false) }

// Fresh is [Resolver.Lookup] that asks again, and caches the new answer in place of the old.
func (r *Resolver) Fresh(ctx context.Context, host string) Answer { return r.lookup(ctx, host, true) }

func (r *Resolver) lookup(ctx context.Context, typed string, fresh bool) Answer {
	host, err := hostname.Normalize(typed)
	if err != nil {
		return Answer{Host: sanitize.Text(typed), Provenance: r.provenance(), Failure: inspect.CauseNoSuchName, Detail: err.Error()}
	}
	if answer, ok := r.withoutQuery(host, fresh); ok {
		return answer
	}
	name := host
	if hostname.Absolute(typed) {
		name += "."
	}
	if !fresh {
		if answer, ok := r.answers.get(name); ok {
			return answer
		}
	}
	answer, ok := r.answers.fetch(ctx, name, fresh, func(ctx context.Context) (Answer, time.Duration) {
		answer := r.query(ctx, name)
		r.neighbours.note(host, answer.Addresses, r.now())
		return answer, r.life(answer)
	})
	if !ok {
		answer = answerFor(name, r.provenance())
		answer.Failure, answer.Detail = inspect.CauseResolverSilent, "the look-up was given up"
	}
	return answer
}

// withoutQuery answers for the hosts that no resolver is asked about.
func (r *Resolver) withoutQuery(host string, fresh bool) (Answer, bool) {
	if addr, ok := literal(host); ok {
		return pinned(host, addr), true
	}
	now := r.now()
	if r.config.Reference {
		if !localOnly(host, r.settings.get(now, false).privateDomains()) {
			return Answer{}, false
		}
		return Answer{
			Host: host, Provenance: r.provenance(), Withheld: true,
			Failure: inspect.CauseNoSuchName, Detail: "not asked, since the name is local",
		}, true
	}
	entry, listed := r.hosts.get(now, fresh)[host]
	switch loopback := under(host, "localhost"); {
	case listed:
		if !loopback {
			r.neighbours.note(host, entry.addresses, now)
		}
		from := inspect.Provenance{Source: inspect.SourceHostsFile, HostsFile: r.config.HostsFile, HostsLine: entry.lines[0]}
		return Answer{Host: host, Addresses: entry.addresses, Provenance: from, hostsLines: entry.lines}, true
	case loopback: // RFC 6761, section 6.3
		return pinned(host, netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()), true
	}
	return Answer{}, false
}

// literal looks before it parses, since a failed parse allocates.
func literal(host string) (netip.Addr, bool) {
	if last := host[len(host)-1]; (last < '0' || last > '9') && !strings.Contains(host, ":") {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(host)
	return addr, err == nil
}

func pinned(host string, addresses ...netip.Addr) Answer {
	return Answer{Host: host, Addresses: addresses, Provenance: inspect.Provenance{Source: inspect.SourceLiteral}}
}

// query asks the system or the configured server.
func (r *Resolver) query(ctx context.Context, name string) Answer {
	if r.config.Server == "" {
		return r.askSystem(ctx, name)
	}
	ctx, cancel := context.WithTimeout(ctx, r.pace.lookup)
	defer cancel()
	// Only short names are searched for. A full name that the chosen server
	// denies must fail, and not land on a search domain's catch-all record.
	suffixes := []string{""}
	if conf := r.settings.get(r.now(), false); !r.config.Reference && conf.short(name) {
		suffixes = conf.suffixes(name)
	}
	answer := client{server: r.config.Server, pace: r.pace}.search(ctx, name, suffixes)
	answer.Source = r.provenance().Source
	return answer
}

func (r *Resolver) provenance() inspect.Provenance {
	switch {
	case r.config.Reference:
		return inspect.Provenance{Source: inspect.SourceReference, Resolver: r.config.Server}
	case r.config.Server != "":
		return inspect.Provenance{Source: inspect.SourceDNS, Resolver: r.config.Server}
	}
	return inspect.Provenance{Source: inspect.SourceSystem}
}

// life returns how long an answer may be cached.
func (r *Resolver) life(a Answer) time.Duration {
	ttl := time.Duration(a.TTL) * time.Second
	switch {
	case a.Failure != "":
		return failureLife
	case r.config.Server == "":
		return shortLife
	case a.partial:
		return min(ttl, shortLife)
	}
	return min(ttl, longestLife)
}
