package report

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// A Difference is what changed between two reports. Counts and timings are no change.
type Difference struct {
	hosts []hostChanges
	// caveats say what could not be compared.
	caveats []string
	// unsourced says that a new credential has no known minting call. Then mints lists the later run's.
	unsourced bool
	mints     string
}

type hostChanges struct {
	name    string
	changes []change
}

// A change is one line: something gone ("-"), new ("+") or altered ("~").
type change struct{ sign, subject, what string }

// Diff compares an earlier report with a later one.
func Diff(a, b Report) Difference {
	var d Difference
	sameKey, fullA, fullB := a.KeyID == b.KeyID, a.totals().overflowed, b.totals().overflowed
	if !sameKey && (a.hasCredentials() || b.hasCredentials()) {
		d.caveats = append(d.caveats, keyCaveat(a.KeyID, b.KeyID))
	}
	if fullA || fullB {
		d.caveats = append(d.caveats, `Hosts that share the row "other" cannot be compared. Raise --max-hosts.`)
	}
	before, after := a.index(), b.index()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, h := range slices.SortedFunc(maps.Values(all), byName) {
		was, inA := before[h.Target]
		is, inB := after[h.Target]
		var changes []change
		switch {
		case inA && inB:
			changes = d.compareHost(was, is, sameKey)
		case inA && (!fullB || was.health() != OK):
			changes = was.onlyIn("-", "first")
		case inB && (!fullA || is.health() != OK):
			changes = is.onlyIn("+", "second")
		}
		if len(changes) > 0 {
			d.hosts = append(d.hosts, hostChanges{name(h.Target), changes})
		}
	}
	if d.unsourced {
		d.mints = b.mintingCalls()
	}
	return d
}

func (h Host) onlyIn(sign, which string) []change {
	return slices.Concat([]change{{sign, "host", "only in the " + which + " report"}},
		h.findingSet().less(nil, sign, "finding"), h.credentialSet().less(nil, sign, "credential"))
}

func (r Report) mintingCalls() string {
	var calls []string
	for _, h := range r.Hosts {
		if len(h.Minted) > 0 {
			calls = append(calls, breakdown(h.Minted)+" at "+name(h.Target))
		}
	}
	return strings.Join(calls, "; ")
}

func keyCaveat(a, b string) string {
	if a == "" || b == "" {
		return "Credentials cannot be compared: one report has no fingerprints. Give both runs the same --intercept."
	}
	return "Credentials cannot be compared: the reports were made with different keys (" + a + " and " + b +
		"). Give both runs the same TLSMEDIC_FINGERPRINT_KEY or --state-dir."
}

func (r Report) hasCredentials() bool {
	return slices.ContainsFunc(r.Hosts, func(h Host) bool { return len(h.Credentials) > 0 })
}

func (r Report) index() map[inspect.Target]Host {
	hosts := make(map[inspect.Target]Host, len(r.Hosts))
	for _, h := range r.Hosts {
		if !h.isOther() {
			hosts[h.Target] = h
		}
	}
	return hosts
}

func (d *Difference) compareHost(a, b Host, sameKey bool) (changes []change) {
	if a.health() != b.health() {
		changes = append(changes, change{"~", "health", string(a.health()) + " → " + string(b.health())})
	}
	changes = slices.Concat(changes,
		compareSeen("address", a.Addresses, b.Addresses),
		compareSeen("issuer", append([]string{a.Issuer}, a.Issuers...), append([]string{b.Issuer}, b.Issuers...)),
		compare("finding", a.findingSet(), b.findingSet()))
	switch {
	case !sameKey:
	case a.Intercepted == b.Intercepted:
		known := a.credentialSet()
		changes = append(changes, compare("credential", known, b.credentialSet())...)
		d.unsourced = d.unsourced || slices.ContainsFunc(b.Credentials, func(c Credential) bool {
			return known[c.id()] == "" && c.MintedBy.Call == ""
		})
	case len(a.Credentials)+len(b.Credentials) > 0:
		d.caveats = append(d.caveats, "Credentials for "+name(a.Target)+" cannot be compared: only one run intercepted it.")
	}
	if a.Partial || b.Partial {
		d.caveats = append(d.caveats, "Some addresses, issuers or credentials of "+name(a.Target)+" cannot be compared: there were too many to list.")
	}
	return changes
}

// Changed reports whether anything that could be compared is different.
func (d Difference) Changed() bool { return len(d.hosts) > 0 }

// Write lists the changes by host, and then what could not be compared.
func (d Difference) Write(w io.Writer) error {
	p := newPrinter(w, false)
	p.printf("%s\n", text(d.headline()))
	for _, h := range d.hosts {
		p.printf("\n%s\n", text(h.name))
		for _, c := range h.changes {
			p.printf("  %s %-10s  %s\n", c.sign, c.subject, text(c.what))
		}
	}
	if d.mints != "" {
		p.printf("\nCalls that minted a credential in the second run: %s.\n", text(d.mints))
	}
	for _, caveat := range d.caveats {
		p.printf("\n%s\n", text(caveat))
	}
	return p.out.Flush()
}

// headline names the hosts that were shown a new credential, since that is the usual question.
func (d Difference) headline() string {
	if !d.Changed() {
		if len(d.caveats) > 0 {
			return "No change in what could be compared."
		}
		return "No change."
	}
	var rotated []string
	for _, h := range d.hosts {
		has := func(sign string) bool {
			return slices.ContainsFunc(h.changes, func(c change) bool { return c.sign == sign && c.subject == "credential" })
		}
		if has("-") && has("+") {
			rotated = append(rotated, h.name)
		}
	}
	line := count(len(d.hosts), "host") + " changed."
	if len(rotated) > 0 {
		line += " The credential changed for " + firstOf(rotated) + "."
	}
	return line
}
