package pattern

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// wrapping is what surrounds an entry that was copied from a document, YAML or JSON.
const wrapping = "\"'`<>“”‘’\ufeff\u200b"

// Parse reads patterns that are separated by commas, semicolons or white space.
// Each is a name, "*.name" or ".name", an IP address or a pasted URL, with or
// without a port; or a network in CIDR notation, "all" or one of the [Presets].
func Parse(typed string) (List, error) {
	entries, err := split(typed)
	if err != nil {
		return nil, err
	}
	var list List
	for i, entry := range entries {
		rules, err := parseEntry(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", describe(entry, i), err)
		}
		list = append(list, rules...)
	}
	return list, nil
}

// ParseBypass is Parse with the meaning that NO_PROXY has: a name also matches those below it.
func ParseBypass(typed string) (List, error) {
	list, err := Parse(typed)
	for i := range list {
		list[i].below = !isAddress(list[i].host)
	}
	return list, err
}

// FromNoProxy reads a NO_PROXY variable. Like the clients that it was written
// for, it skips the entries that it does not understand.
func FromNoProxy(value string) List {
	var list List
	for entry := range strings.FieldsFuncSeq(value, func(r rune) bool { return separates(r) || unicode.IsSpace(r) }) {
		if rules, err := ParseBypass(entry); err == nil && !isKeyword(entry) {
			list = append(list, rules...)
		}
	}
	return list
}

func separates(r rune) bool { return r == ',' || r == ';' }

// split cuts a list into entries. A comma may also belong to a pasted URL: what
// follows it there starts an entry only if it looks like one.
func split(typed string) ([]string, error) {
	var entries []string
	if inner, ok := strings.CutPrefix(strings.TrimSpace(typed), "["); ok && strings.Index(inner, "]") == len(inner)-1 {
		typed = strings.TrimSuffix(inner, "]") // It is a list from YAML or JSON, or one IPv6 address.
	}
	for word := range strings.FieldsSeq(typed) {
		previous := ""
		for entry := range strings.FieldsFuncSeq(word, separates) {
			entry = strings.Trim(entry, wrapping)
			inURL := strings.Contains(previous, "://") && strings.Count(previous, "/") > 2 && !strings.HasSuffix(previous, "/")
			switch {
			case entry == "", inURL && !standsAlone(entry):
				continue
			case inURL && strings.ContainsAny(previous, "?#") && !strings.Contains(entry, "://"):
				return nil, errors.New("what follows the comma in a URL's query may be another host or more of the URL; give the URL's host alone")
			}
			entries, previous = append(entries, entry), entry
		}
	}
	return entries, nil
}

func standsAlone(entry string) bool {
	_, err := parseEntry(entry)
	return err == nil && (strings.ContainsAny(entry, ".:") || isKeyword(entry))
}

func isKeyword(entry string) bool {
	return strings.EqualFold(entry, "all") || strings.EqualFold(entry, "auto") || strings.EqualFold(entry, "deploy") || preset(entry) != nil
}

func parseEntry(entry string) (List, error) {
	if hosts := preset(entry); hosts != nil {
		return Parse(strings.Join(hosts, ","))
	}
	switch strings.ToLower(entry) {
	case "all", "*":
		return List{{}}, nil
	case "download", "package-registry", "image-registry", "git-host":
		return nil, fmt.Errorf(`the presets are "%s"`, strings.Join(Presets(), `", "`))
	case "any", "true", "false", "yes", "no", "on", "off", "none":
		return nil, errors.New(`it reads like a switch; give host names, "downloads" or "all"`)
	}
	if strings.HasPrefix(entry, "-") {
		return nil, errors.New("it reads like a flag; give a host first")
	}
	if address, bits, ok := strings.Cut(entry, "/"); ok && isAddress(address) && (isNumber(bits) || isAddress(bits)) {
		network, err := netip.ParsePrefix(entry)
		if err != nil {
			return nil, errors.New("not a network such as 10.0.0.0/8")
		}
		return List{{network: network.Masked()}}, nil
	}
	r, err := parseHost(hostname.Authority(entry))
	return List{r}, err
}

func parseHost(authority string) (rule, error) {
	name, below := strings.CutPrefix(strings.TrimPrefix(authority, "*"), ".")
	if strings.Contains(name, "*") || !below && name != authority {
		return rule{}, errors.New(`"*" can stand only for whole labels at the front, as in *.example.com; write a network as 10.0.0.0/8`)
	}
	host, port, err := hostname.Split(name)
	switch {
	case err != nil:
		return rule{}, fmt.Errorf("%w; write it like example.com, *.example.com or example.com:8443", err)
	case below && isAddress(host), !isAddress(host) && isNumber(host[strings.LastIndex(host, ".")+1:]):
		return rule{}, errors.New("not a whole IP address; write 10.1.0.4, or a network as 10.0.0.0/8")
	}
	return rule{host: host, port: port, self: !below, below: below}, nil
}

func isAddress(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// describe quotes an entry only if it cannot be a URL or a login, which may hold a secret.
func describe(entry string, index int) string {
	if strings.Trim(strings.ToLower(entry), "abcdefghijklmnopqrstuvwxyz0123456789*._-") == "" {
		return fmt.Sprintf("%q", entry)
	}
	return fmt.Sprintf("entry %d", index+1)
}
