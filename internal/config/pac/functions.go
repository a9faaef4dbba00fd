package pac

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dop251/goja"
)

// define gives a script Netscape's functions, and Microsoft's for IPv6, whose names end in "Ex".
func (in *interpreter) define(network Network, lookup func(host string) []netip.Addr) {
	resolve := func(host string) netip.Addr { return firstIPv4(lookup(host)) }
	clock := func(within func(time.Time, []string) bool) func(...string) bool {
		return func(args ...string) bool { return within(inZone(time.Now(), args)) }
	}
	for name, function := range map[string]any{
		"isPlainHostName":     func(host string) bool { return !strings.ContainsAny(host, ".:") },
		"dnsDomainIs":         strings.HasSuffix,
		"localHostOrDomainIs": func(host, full string) bool { return strings.HasPrefix(full+".", host+".") },
		"dnsDomainLevels":     func(host string) int { return strings.Count(host, ".") },
		"shExpMatch":          shExpMatch,

		"isResolvable":   func(host string) bool { return resolve(host).IsValid() },
		"isResolvableEx": func(host string) bool { return len(lookup(host)) > 0 },
		"dnsResolve": func(host string) goja.Value {
			if ip := resolve(host); ip.IsValid() {
				return in.vm.ToValue(ip.String())
			}
			return goja.Null()
		},
		"dnsResolveEx": func(host string) string { return join(lookup(host)) },
		"isInNet":      func(host, base, mask string) bool { return inNet(resolve(host), base, mask) },
		"isInNetEx": func(host, prefix string) bool {
			network, _ := netip.ParsePrefix(prefix) // A bad one contains nothing.
			return slices.ContainsFunc(lookup(host), network.Contains)
		},
		"myIpAddress": func() string {
			return firstIPv4(append(network.Own(), netip.AddrFrom4([4]byte{127, 0, 0, 1}))).String()
		},
		"myIpAddressEx":     func() string { return join(network.Own()) },
		"sortIpAddressList": sortAddresses,
		"convert_addr":      func(dotted string) int32 { n, _ := number(dotted); return n },
		"isValidIpAddress":  func(dotted string) bool { _, ok := number(dotted); return ok },

		"weekdayRange": clock(weekdayRange),
		"dateRange":    clock(dateRange),
		"timeRange":    clock(timeRange),

		"getClientVersion": func() string { return "1.0" },
		"alert":            func() {},
	} {
		_ = in.vm.Set(name, function) // It fails only for a name that is a constant.
	}
}

// shExpMatch is Match, but for what browsers let through as a regular expression. Many files rely on "(a|b)".
func shExpMatch(text, pattern string) bool {
	if !strings.ContainsAny(pattern, `(|[{^$+\`) {
		return Match(text, pattern)
	}
	matched, _ := regexp.MatchString("^"+strings.NewReplacer(".", `\.`, "*", ".*", "?", ".").Replace(pattern)+"$", text)
	return matched
}

// Match reports whether all of text fits a shell pattern, where "*" is any run of characters and "?" is one.
func Match(text, pattern string) bool {
	// After a mismatch, the last star takes one more byte.
	afterStar, taken := -1, 0
	for t, p := 0, 0; t < len(text) || p < len(pattern); {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, taken = p, t
		case p < len(pattern) && t < len(text) && (pattern[p] == '?' || pattern[p] == text[t]):
			p++
			t++
		case afterStar >= 0 && taken < len(text):
			taken++
			t, p = taken, afterStar
		default:
			return false
		}
	}
	return true
}

func firstIPv4(addresses []netip.Addr) netip.Addr {
	if i := slices.IndexFunc(addresses, netip.Addr.Is4); i >= 0 {
		return addresses[i]
	}
	return netip.Addr{}
}

func inNet(ip netip.Addr, base, mask string) bool {
	address, okAddress := number(ip.String())
	network, okNetwork := number(base)
	bits, okBits := number(mask)
	return okAddress && okNetwork && okBits && address&bits == network&bits
}

// number returns an IPv4 address as JavaScript's bit operators see it. As in browsers, "010" is ten.
func number(dotted string) (n int32, ok bool) {
	parts := strings.Split(strings.TrimSpace(dotted), ".")
	if len(parts) != net.IPv4len {
		return 0, false
	}
	for _, part := range parts {
		octet, err := strconv.ParseUint(part, 10, 8)
		if err != nil {
			return 0, false
		}
		n = n<<8 | int32(octet)
	}
	return n, true
}

func join(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, ip := range addresses {
		texts[i] = ip.String()
	}
	return strings.Join(texts, ";")
}

// sortAddresses puts IPv6 first. It returns "" for a list that is malformed.
func sortAddresses(list string) string {
	var addresses []netip.Addr
	for text := range strings.SplitSeq(list, ";") {
		ip, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return ""
		}
		addresses = append(addresses, ip)
	}
	slices.SortFunc(addresses, func(a, b netip.Addr) int { return cmp.Or(b.BitLen()-a.BitLen(), a.Compare(b)) })
	return join(addresses)
}
