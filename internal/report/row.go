package report

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// listLimit bounds a host's addresses, issuers and credentials. A CDN shows a run fewer addresses than this.
	listLimit = 32
	// heldLimit bounds the names that "other" keeps, at about 1 MiB.
	heldLimit = 10000
	// tallyLimit bounds a table of counts. It is above the number of results, reasons or minting calls.
	tallyLimit = 32
)

// A row is a Host that is still growing.
type row struct {
	Host
	shared bool // this is "other", where facts of single hosts would mislead

	place     *list.Element // in the collector's troubled list, or else its healthy one
	troubled  bool
	lastFault time.Time

	timed                   int
	total, fastest, slowest time.Duration
}

func (r *row) addHandshake(h *inspect.Handshake) {
	tally(&r.Handshakes, h.Result, 1)
	if r.shared {
		return
	}
	r.Intercepted = r.Intercepted || h.Intercepted
	r.list(&r.Addresses, h.Address)
	r.list(&r.Issuers, h.Issuer)
	if h.Result == inspect.ResultOK {
		if r.timed == 0 {
			r.Session = inspect.Session{}
		}
		r.addLatency(1, h.Duration, h.Duration, h.Duration)
	}
	if h.Result == inspect.ResultOK || r.timed == 0 {
		r.updateSession(&h.Session)
	}
}

func (r *row) addLatency(handshakes int, total, fastest, slowest time.Duration) {
	if r.timed == 0 {
		r.fastest = fastest
	}
	r.timed += handshakes
	r.total += total
	r.fastest, r.slowest = min(r.fastest, fastest), max(r.slowest, slowest)
}

// updateSession keeps what an earlier handshake showed of the certificate and this one hid.
func (r *row) updateSession(s *inspect.Session) {
	if s.Version != "" {
		r.Version, r.Cipher, r.KeyExchange = s.Version, s.Cipher, s.KeyExchange
	}
	r.ALPN = cmp.Or(s.ALPN, r.ALPN)
	r.Issuer = cmp.Or(s.Issuer, r.Issuer)
	if !s.Expiry.IsZero() {
		r.Expiry = s.Expiry.UTC()
	}
}

func (r *row) addTransfer(t *inspect.Transfer) {
	r.Sent += t.Sent
	r.Received += t.Received
	if t.Plain {
		r.Plain++
	}
	if t.DroppedDownload() {
		r.Dropped++
	}
	if r.shared {
		return
	}
	r.list(&r.Addresses, t.Address)
}

// hold notes that a host is counted in this row.
func (r *row) hold(name string, health Health) {
	if r.Holds == nil {
		r.Holds = map[string]Health{}
	}
	if was, known := r.Holds[name]; known || len(r.Holds) < heldLimit {
		r.Holds[name] = was.worse(health)
	} else {
		r.Partial = true
	}
}

// list adds value to a sorted set. A full set keeps the values that sort first,
// so that two runs that saw the same, in any order, list the same.
func (r *row) list(set *[]string, value string) {
	at, found := slices.BinarySearch(*set, value)
	if !found && value != "" {
		r.Partial = insertBounded(set, at, value) || r.Partial
	}
}

// insertBounded reports whether the list was full, and so lost its last item.
func insertBounded[T any](list *[]T, at int, item T) (full bool) {
	full = len(*list) == listLimit
	if full {
		if at == listLimit {
			return true
		}
		*list = (*list)[:listLimit-1]
	}
	*list = slices.Insert(*list, at, item)
	return full
}

func tally[K comparable](counts *map[K]int, key K, n int) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	if len(*counts) < tallyLimit || (*counts)[key] > 0 {
		(*counts)[key] += n
	}
}

// countFaults adds to a bounded table, and reports whether there was anything to add and room for it.
func countFaults(counts *map[inspect.Kind]Faults, kind inspect.Kind, faults Faults) bool {
	known := (*counts)[kind]
	if faults == (Faults{}) || known == (Faults{}) && len(*counts) >= tallyLimit {
		return false
	}
	if *counts == nil {
		*counts = map[inspect.Kind]Faults{}
	}
	(*counts)[kind] = known.plus(faults)
	return true
}

// snapshot shares only evidence and lists of agents with the row, and nothing writes to those.
func (r *row) snapshot() Host {
	h := r.Host
	h.Holds = maps.Clone(r.Holds)
	h.Handshakes = make(map[inspect.Result]int, len(r.Handshakes))
	maps.Copy(h.Handshakes, r.Handshakes)
	h.Findings = append([]Finding{}, r.Findings...)
	h.Addresses, h.Issuers = slices.Clone(r.Addresses), slices.Clone(r.Issuers)
	h.Credentials, h.Minted = slices.Clone(r.Credentials), maps.Clone(r.Minted)
	if r.timed > 0 {
		h.Latency = Latency{Min: millis(r.fastest), Mean: millis(r.total / time.Duration(r.timed)), Max: millis(r.slowest)}
	}
	return h
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
