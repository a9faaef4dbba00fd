package catalog

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// widestName is the longest DNS name. narrowestName still shows both ends of one.
const widestName, narrowestName = 253, 12

var (
	placeholder = regexp.MustCompile(`\{([A-Za-z' ]+)\}`)
	section     = regexp.MustCompile(`\[(?:(!?)([a-z' ]+):)?([^]]*)]`)
)

// fill writes out a row's text, which has three forms beside plain words:
//
//	{host}             one of [finding.value]; {Host} gives it a capital
//	[ at {address}]    left out if a value in it is empty
//	[healed: and so]   left out unless that entry of [conditions] holds; [!healed: …] is the reverse
//
// Values go in last and in one pass, so that a peer's text is never taken for one of these.
func (f finding) fill(text string) string {
	text = section.ReplaceAllStringFunc(text, func(whole string) string {
		part := section.FindStringSubmatch(whole)
		negated, condition, inside := part[1] != "", part[2], part[3]
		if condition != "" && conditions[condition](f) == negated {
			return ""
		}
		for _, name := range placeholder.FindAllStringSubmatch(inside, -1) {
			if f.value(name[1]) == "" {
				return ""
			}
		}
		return inside
	})
	text = placeholder.ReplaceAllStringFunc(text, func(name string) string { return f.value(strings.Trim(name, "{}")) })
	return strings.Join(strings.Fields(text), " ")
}

// value returns what a placeholder stands for, or "" if the evidence lacks it.
func (f finding) value(name string) string {
	if lower := strings.ToLower(name); lower != name {
		text := f.value(lower)
		return strings.ToUpper(text[:min(1, len(text))]) + text[min(1, len(text)):]
	}
	if phrase, ok := shared[name]; ok {
		return f.fill(phrase(f))
	}
	return f.name(values[name](f))
}

// values are pieces of evidence. They may be a peer's text.
var values = map[string]func(finding) string{
	"kind":             func(f finding) string { return string(f.Kind) },
	"host":             func(f finding) string { return f.Host },
	"host and port":    func(f finding) string { return f.HostPort() },
	"port":             func(f finding) string { return "port " + strconv.Itoa(f.Port) },
	"address":          func(f finding) string { return f.Address },
	"family":           func(f finding) string { return either(isIPv6(f.Address), "IPv6", "IPv4") },
	"record type":      func(f finding) string { return either(isIPv6(f.Address), "AAAA", "A") },
	"better address":   func(f finding) string { return cmp.Or(f.BetterAddress, "another address") },
	"neighbour":        func(f finding) string { return f.Neighbour },
	"after":            func(f finding) string { return f.After },
	"parent address":   func(f finding) string { return f.Parent },
	"gateway address":  func(f finding) string { return cmp.Or(f.Gateway, f.Parent) },
	"resolver address": func(f finding) string { return f.Resolver },
	"details":          func(f finding) string { return f.Detail },
	"status":           func(f finding) string { return number(f.Status) },
	"proxy error": func(f finding) string {
		return either(f.ProxyStatus >= http.StatusInternalServerError, number(f.ProxyStatus), "")
	},
	"observed":   func(f finding) string { return f.Observed },
	"sinkhole":   func(f finding) string { return cmp.Or(f.Observed, "a sinkhole") },
	"offered":    func(f finding) string { return cmp.Or(f.Offered, "none") },
	"refused by": func(f finding) string { return f.RefusedBy },

	"sni":         func(f finding) string { return cmp.Or(f.SNI, f.Host) },
	"issuer name": func(f finding) string { return f.Issuer },
	"issuer host": func(f finding) string { return f.IssuerHost },
	"inspector":   func(f finding) string { return f.Inspector },
	"ingress":     ingressOf,
	"not before":  func(f finding) string { return moment(f.NotBefore) },
	"not after":   func(f finding) string { return moment(f.NotAfter) },
	"clock":       func(f finding) string { return moment(clockOf(f)) },

	"service":         func(f finding) string { return expected(f).Title() },
	"a service":       func(f finding) string { return article(expected(f).Title()) },
	"served":          func(f finding) string { return served(f).Title() },
	"a served":        func(f finding) string { return article(served(f).Title()) },
	"endpoint":        func(f finding) string { return expected(f).Subresource() },
	"served endpoint": func(f finding) string { return served(f).Subresource() },
	"service's name":  servicesOwnName,
	"bucket":          func(f finding) string { bucket, _, _ := cloud.DottedBucket(f.Host); return bucket },
	"bucket's host":   func(f finding) string { _, host, _ := cloud.DottedBucket(f.Host); return host },
	"full name":       fullName,
	"chain's end":     chainEnd,
	"search domain":   func(f finding) string { return f.SearchDomain },
	"hosts file":      func(f finding) string { return cmp.Or(f.HostsFile, "the hosts file") },
	"line":            func(f finding) string { return number(f.HostsLine) },
	"stray address":   strayAddress,
	"alias":           func(f finding) string { from, _ := wrongTurn(f); return from },
	"alias's target":  func(f finding) string { _, to := wrongTurn(f); return to },
	"alias's owner": func(f finding) string {
		_, to := wrongTurn(f)
		return cmp.Or(cloud.OfHost(to).Title(), "another service")
	},
	"private zone":    func(f finding) string { return privateName(f).Zone },
	"private record":  func(f finding) string { return privateName(f).Record },
	"private service": func(f finding) string { return privateName(f).Service.Title() },
	"public name":     publicName,
	"end's zone":      func(f finding) string { private, _ := cloud.ParsePrivate(chainEnd(f)); return private.Zone },
	"end's record":    func(f finding) string { private, _ := cloud.ParsePrivate(chainEnd(f)); return private.Record },

	"hello size":    func(f finding) string { return number(f.HelloSize) },
	"offset":        func(f finding) string { return size(f.Offset) },
	"clean run":     func(f finding) string { return size(f.CleanRun) },
	"largest reply": func(f finding) string { return size(4 * f.CleanRun) }, // It passes about once in 55 tries.
	"quiet":         func(f finding) string { return duration(f.Quiet) },
	"took":          func(f finding) string { return duration(f.Took) },
	"recovery":      func(f finding) string { return duration(f.Recovery) },
	"tries":         func(f finding) string { return either(f.Tries > 1, number(f.Tries), "") },
	"open":          func(f finding) string { return number(f.Open) },
	"packets":       func(f finding) string { return strconv.Itoa(f.Packets) },
}

// shared are texts that many rows use.
var shared map[string]func(finding) string

func init() {
	always := func(text string) func(finding) string { return func(finding) string { return text } }
	shared = map[string]func(finding) string{
		"server": func(f finding) string {
			return either(f.Address != "", "{address}", "{host}[ (through {parent address})]")
		},
		"issuer": func(f finding) string { return either(f.Issuer != "", `"{issuer name}"`, "an unnamed issuer") },
		"resolver": func(f finding) string {
			return either(f.Resolver != "", "the resolver {resolver address}", "the system's resolver")
		},
		"record": func(f finding) string {
			return either(inPrivateZone(f), `the {record type} record "{end's record}" in the zone {end's zone}`, "the {record type} record of {chain's end}")
		},
		"flush": func(f finding) string {
			return "flush this machine's and that of " + either(f.Resolver != "", "{resolver}", "its DNS server")
		},
		"parent":     always("the parent proxy[ {parent address}]"),
		"gateway":    always("the gateway[ {gateway address}]"),
		"hosts line": always("[line {line} of ]{hosts file}"),
		"progress":   progress,
		"fate":       fate,
		"clients": func(f finding) string {
			return either(causeIn(inspect.CauseClientAlert, inspect.CauseServerAlert)(f), "the client", "many clients")
		},
		"fault":   func(f finding) string { f.Reason = ""; return f.row(hasSummary).says },
		"again":   again,
		"decrypt": adviseDecrypting,
		"small packets": func(f finding) string {
			return either(f.Obstacle == inspect.ObstacleObserveOnly, "", "Meanwhile tlsmedic uses smaller packets for that address. {again}")
		},
	}
	for name, list := range map[string]func(finding) ([]string, int){
		"names":   func(f finding) ([]string, int) { return f.Names, f.NameCount },
		"strays":  func(f finding) ([]string, int) { return f.Strays, 0 },
		"opinion": func(f finding) ([]string, int) { return f.SecondOpinion, 0 },
	} {
		values["first "+name] = func(f finding) string { items, _ := list(f); return nth(items, 0) }
		values["second "+name] = func(f finding) string { items, _ := list(f); return nth(items, 1) }
		shared[name] = func(f finding) string { items, total := list(f); return some(name, len(items), total) }
	}
}

// some lists the first two of total items, of which known are at hand: "a", "a and b", "a, b and 7 more".
func some(list string, known, total int) string {
	shown := []string{"{first " + list + "}", "{second " + list + "}"}[:min(known, 2)]
	if more := max(known, total) - len(shown); more > 0 && known > 0 {
		shown = append(shown, strconv.Itoa(more)+" more")
	}
	return words.List(shown, len(shown))
}

func nth(items []string, i int) string {
	if i < len(items) {
		return items[i]
	}
	return ""
}

// AdvisedReruns lets "--intercept auto" learn the three kinds of host that a build usually has: git, registry and storage.
const AdvisedReruns = 3

// again never invites a second try of a command that is not known to bear one.
func again(f finding) string {
	switch {
	case f.setup.Unrepeatable || f.Outcome == inspect.Healed:
		return ""
	case !f.setup.Repeatable:
		return "Run the command again, if that is safe."
	case f.setup.Inputs:
		return "Run the command again, or set the input rerun: " + strconv.Itoa(AdvisedReruns) + "."
	}
	return "Run the command again, or add --rerun " + strconv.Itoa(AdvisedReruns) + "."
}

// fate says what became of a hello, to follow "is".
func fate(f finding) string {
	return cmp.Or(map[inspect.Cause]string{
		inspect.CauseReset: "reset", inspect.CauseCut: "cut off", inspect.CauseServerAlert: "refused with an alert[ ({details})]",
	}[f.Cause], "ignored")
}

// progress says how far a transfer had got: "at 3.0 of 8.0 MiB", or "".
func progress(f finding) string {
	if f.Offset <= 0 || f.Total < f.Offset {
		return "[after {offset}]"
	}
	done, whole := size(f.Offset), size(f.Total)
	if number, unit, _ := strings.Cut(done, " "); strings.HasSuffix(whole, " "+unit) {
		done = number
	}
	return "at " + done + " of " + whole
}

// name returns outside text made safe, and shortened in the middle: both ends of a host name matter.
func (f finding) name(text string) string {
	const gap = "…"
	text = sanitize.Text(text)
	if len(text) <= f.width {
		return text
	}
	keep := f.width - len(gap)
	head, tail := keep/2, len(text)-(keep-keep/2)
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + gap + text[tail:]
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func number(n int) string { return either(n > 0, strconv.Itoa(n), "") }
func size(n int64) string { return either(n > 0, words.Bytes(n), "") }

func duration(d time.Duration) string {
	return either(d > 0, words.Span(d), "")
}

// moment has minutes as well as the date, since a clock may be wrong by hours.
func moment(t time.Time) string {
	return either(t.IsZero(), "", t.UTC().Format("2006-01-02 15:04 UTC"))
}

// article puts the indefinite one before a product's name.
func article(title string) string {
	if title == "" {
		return ""
	}
	return either(strings.ContainsAny(title[:1], "AEIOU"), "an ", "a ") + title
}
