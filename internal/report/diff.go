package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// This file says what changed between two reports.

// namedHosts is how many a caveat names.
const namedHosts = 5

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

// Compare compares an earlier report with a later one.
func Compare(a, b Report) Difference {
	var d Difference
	sameKey, fullA, fullB := a.KeyID == b.KeyID, slices.ContainsFunc(a.Hosts, Host.IsOther), slices.ContainsFunc(b.Hosts, Host.IsOther)
	if !sameKey && (hasCredentials(a) || hasCredentials(b)) {
		d.caveats = append(d.caveats, keyCaveat(a.KeyID, b.KeyID))
	}
	if fullA || fullB {
		d.caveats = append(d.caveats, `Hosts that share the row "other" cannot be compared. Raise --max-hosts.`)
	}
	before, after := index(a), index(b)
	var tunnelled []string
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, h := range slices.SortedFunc(maps.Values(all), byName) {
		was, inA := before[h.Target]
		is, inB := after[h.Target]
		var changes []change
		switch {
		case inA && inB:
			changes = d.compareHost(was, is, sameKey)
			if h.Handshakes[inspect.ResultOK] > 0 && len(was.Credentials)+len(is.Credentials) == 0 && (!was.Intercepted || !is.Intercepted) {
				tunnelled = append(tunnelled, h.Host)
			}
		case inA && (!fullB || was.Health != OK):
			changes = onlyIn(was, "-", "first")
		case inB && (!fullA || is.Health != OK):
			changes = onlyIn(is, "+", "second")
		}
		if len(changes) > 0 {
			d.hosts = append(d.hosts, hostChanges{h.Name(), changes})
		}
	}
	if tunnelled = slices.Compact(tunnelled); len(tunnelled) > 0 {
		flag := strings.Join(tunnelled, ",")
		if len(tunnelled) > namedHosts {
			flag = "all"
		}
		d.caveats = append(d.caveats, "No credentials could be seen in the tunnels to "+words.List(tunnelled, namedHosts)+". To compare them, give both runs --intercept "+flag)
	}
	if d.unsourced {
		d.mints = mintingCalls(b)
	}
	return d
}

func onlyIn(h Host, sign, which string) []change {
	return slices.Concat([]change{{sign, "host", "only in the " + which + " report"}},
		findingSet(h).less(nil, sign, "finding"), credentialSet(h).less(nil, sign, "credential"))
}

func mintingCalls(r Report) string {
	var calls []string
	for _, h := range r.Hosts {
		if len(h.Minted) > 0 {
			calls = append(calls, words.Breakdown(h.Minted)+" at "+h.Name())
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

func hasCredentials(r Report) bool {
	return slices.ContainsFunc(r.Hosts, func(h Host) bool { return len(h.Credentials) > 0 })
}

func index(r Report) map[inspect.Target]Host {
	hosts := make(map[inspect.Target]Host, len(r.Hosts))
	for _, h := range r.Hosts {
		if !h.IsOther() {
			hosts[h.Target] = h
		}
	}
	return hosts
}

func (d *Difference) compareHost(a, b Host, sameKey bool) (changes []change) {
	if a.Health != b.Health {
		changes = append(changes, change{"~", "health", string(a.Health) + " → " + string(b.Health)})
	}
	changes = slices.Concat(changes,
		compareSeen("address", a.Addresses, b.Addresses),
		compareSeen("issuer", append([]string{a.Issuer}, a.Issuers...), append([]string{b.Issuer}, b.Issuers...)),
		compare("finding", findingSet(a), findingSet(b)))
	switch {
	case !sameKey:
	case a.Intercepted == b.Intercepted:
		known := credentialSet(a)
		changes = append(changes, compare("credential", known, credentialSet(b))...)
		d.unsourced = d.unsourced || slices.ContainsFunc(b.Credentials, func(c Credential) bool {
			return known[c.ID()] == "" && c.MintedBy.Call == ""
		})
	case len(a.Credentials)+len(b.Credentials) > 0:
		d.caveats = append(d.caveats, "Credentials for "+a.Name()+" cannot be compared: only one run intercepted it.")
	}
	if a.Partial || b.Partial {
		d.caveats = append(d.caveats, "Some addresses, issuers or credentials of "+a.Name()+" cannot be compared: there were too many to list.")
	}
	return changes
}

// Changed reports whether anything that could be compared is different.
func (d Difference) Changed() bool { return len(d.hosts) > 0 }

// Write lists the changes by host, and then what could not be compared.
func (d Difference) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n", words.Clean(d.headline()))
	for _, h := range d.hosts {
		fmt.Fprintf(out, "\n%s\n", words.Clean(h.name))
		for _, c := range h.changes {
			fmt.Fprintf(out, "  %s %-10s  %s\n", c.sign, c.subject, words.Clean(c.what))
		}
	}
	if d.mints != "" {
		fmt.Fprintf(out, "\nCalls that minted a credential in the second run: %s.\n", words.Clean(d.mints))
	}
	for _, caveat := range d.caveats {
		fmt.Fprintf(out, "\n%s\n", words.Clean(caveat))
	}
	return out.Flush()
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
	line := words.Count(len(d.hosts), "host") + " changed."
	if len(rotated) > 0 {
		line += " The credential changed for " + words.FirstOf(rotated) + "."
	}
	return line
}

// A set maps what identifies a thing to the words for it.
type set map[string]string

func findingSet(h Host) set {
	s := set{}
	for _, f := range h.Findings {
		id := words.Join(" at ", string(f.Kind), f.Evidence.Address) + " (" + string(f.Severity) + ")"
		s[id] = words.Join(": ", id, f.Summary)
	}
	return s
}

func credentialSet(h Host) set {
	s := set{}
	for _, c := range h.Credentials {
		s[c.ID()] = c.String()
	}
	return s
}

// less lists what is in s and not in other.
func (s set) less(other set, sign, subject string) (changes []change) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if _, ok := other[id]; !ok {
			changes = append(changes, change{sign, subject, s[id]})
		}
	}
	return changes
}

func compare(subject string, before, after set) []change {
	return append(before.less(after, "-", subject), after.less(before, "+", subject)...)
}

// compareSeen is for facts that a run may be unable to see, such as an address
// behind a parent proxy. Seeing none is no change.
func compareSeen(subject string, before, after []string) []change {
	setOf := func(values []string) set {
		s := set{}
		for _, v := range values {
			s[v] = v
		}
		delete(s, "")
		return s
	}
	if a, b := setOf(before), setOf(after); len(a) > 0 && len(b) > 0 {
		return compare(subject, a, b)
	}
	return nil
}
