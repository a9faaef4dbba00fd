package environ

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/process"
)

// MayBeCurl tells curl by a request's header. Given another User-Agent, it still has this field, as do only wget and git.
func MayBeCurl(header http.Header) bool {
	agent, _, _ := strings.Cut(header.Get("User-Agent"), "/")
	return agent == "curl" || header.Get("Proxy-Connection") == "Keep-Alive" && agent != "Wget" && agent != "git"
}

// curlFiles lists the files that curl reads its options from, in the order in which they outrank each other.
func curlFiles(c client) []string {
	files := slices.Concat(c.options("--config"), c.options("-K"))
	if len(c.process.Args) > 1 && (c.process.Args[1] == "--disable" || strings.HasPrefix(c.process.Args[1], "-q")) {
		return files
	}
	usual := []string{"~/.curlrc", "~/_curlrc", "~/.config/curlrc"}
	for _, place := range [][2]string{{"XDG_CONFIG_HOME", "curlrc"}, {"CURL_HOME", ".curlrc"}} {
		if dir := c.env.Get(place[0]); dir != "" {
			usual = slices.Insert(usual, 0, filepath.Join(dir, place[1]))
		}
	}
	if i := slices.IndexFunc(usual, func(file string) bool { return exists(c.path(file)) }); i >= 0 {
		files = append(files, usual[i])
	}
	return files
}

// curlOption returns the values of an option, the strongest last.
func (c client) curlOption(name string) (values []string) {
	for _, file := range slices.Backward(curlFiles(c)) {
		values = append(values, c.settings(strings.ReplaceAll(name, "-", ""), file)...)
	}
	return append(values, c.options("--"+name)...)
}

func curlTrust(c client, _ inspect.Target) Trust {
	env := c.env
	if c.curlOption("pinnedpubkey") != nil || c.curlOption("crlfile") != nil || slices.Contains(c.process.Args, "--cert-status") {
		return Trust{{}} // It makes a check of its own, which would not bear on the real server.
	}
	own := cmp.Or(last(c.curlOption("cacert")), last(c.curlOption("capath")), env.Get("CURL_CA_BUNDLE"))
	if own == "" && env.Get("SSL_CERT_DIR") != "" { // See hadForCurl.
		return Trust{append(c.rootFolders(), c.system())}
	}
	return c.firstOf(own, env.Get("SSL_CERT_FILE"))
}

// CurlAddresses returns where curl was told to connect for target, which it leaves to a proxy to resolve.
// The error names an option that no proxy can honour. For --connect-to, curl asks the proxy for the other host itself.
func CurlAddresses(p *process.Process, target inspect.Target) (addresses []netip.Addr, err error) {
	c := clientOf(p)
	if p.Program != "curl" {
		return nil, nil
	}
	for _, name := range []string{"interface", "dns-servers"} {
		if c.curlOption(name) != nil {
			return nil, fmt.Errorf("curl's --%s has no effect through a proxy; give that curl --noproxy '*'", name)
		}
	}
	entries := map[string][]netip.Addr{}
	for _, entry := range c.curlOption("resolve") {
		host, port, list := parseResolve(entry)
		if port != target.Port || host != target.Host && host != "*" {
			continue
		}
		if earlier, known := entries[host]; list == nil || known && !slices.Equal(earlier, list) {
			return nil, errors.New("curl's --resolve does not give one list of addresses for this host; give that curl --noproxy '*'")
		}
		entries[host] = list
	}
	if addresses = entries[target.Host]; addresses == nil {
		addresses = entries["*"]
	}
	return addresses, nil
}

// parseResolve reads "[+]HOST:PORT:ADDRESS[,ADDRESS]...". The list is nil if it cannot be read.
func parseResolve(entry string) (host string, port int, list []netip.Addr) {
	host, rest, _ := strings.Cut(strings.TrimLeft(entry, "+-"), ":")
	digits, rest, _ := strings.Cut(rest, ":")
	if name, err := hostname.Normalize(host); err == nil {
		host = name
	}
	port, _ = strconv.Atoi(digits)
	for text := range strings.SplitSeq(rest, ",") {
		address, err := netip.ParseAddr(strings.Trim(text, "[]"))
		if err != nil {
			return host, port, nil
		}
		list = append(list, address.Unmap())
	}
	return host, port, list
}
