//go:build !windows

package parent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// includeLimit ends files that include each other.
const includeLimit = 8

// A profile has the values of krb5.conf in order, by keys such as "realms/CORP.EXAMPLE/kdc". The library's own
// parser will not do: it follows no include, and refuses a whole file for a line that it has no use for.
type profile map[string][]string

// readProfile does without a file, as MIT's library does: DNS then names the KDC.
func readProfile() (profile, error) {
	p := profile{}
	for _, path := range filepath.SplitList(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")) {
		if err := p.read(path, 0); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// includedName is what includedir takes.
var includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

func (p profile) read(path string, depth int) error {
	data, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) || depth > includeLimit {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var within []string // the section, and the braces that are open
	for line := range strings.Lines(textfile.Decode(data)) {
		line = strings.TrimSpace(line)
		key, value, assigns := strings.Cut(line, "=")
		key, value = strings.Trim(key, " \t*"), strings.Trim(value, " \t\"")
		switch {
		case strings.HasPrefix(line, "#"), strings.HasPrefix(line, ";"):
		case strings.HasPrefix(line, "["):
			section, _, _ := strings.Cut(line[1:], "]")
			within = []string{section}
		case strings.HasPrefix(line, "}") && len(within) > 1:
			within = within[:len(within)-1]
		case assigns && strings.HasPrefix(value, "{"):
			within = append(within, key)
		case assigns:
			key = strings.Join(append(within, key), "/")
			p[key] = append(p[key], value)
		default:
			for _, included := range includes(line) {
				err = cmp.Or(err, p.read(included, depth+1))
			}
		}
	}
	return err
}

// includes returns the files that a line includes.
func includes(line string) (paths []string) {
	if dir, ok := strings.CutPrefix(line, "includedir"); ok {
		entries, _ := os.ReadDir(strings.TrimSpace(dir))
		for _, entry := range entries {
			if includedName.MatchString(entry.Name()) && !entry.IsDir() {
				paths = append(paths, filepath.Join(strings.TrimSpace(dir), entry.Name()))
			}
		}
	} else if path, ok := strings.CutPrefix(line, "include"); ok {
		paths = append(paths, strings.TrimSpace(path))
	}
	return paths
}

// setting returns one of [libdefaults]. The first counts.
func (p profile) setting(name string) string { return cmp.Or(p["libdefaults/"+name]...) }

// cacheName returns what KRB5CCNAME is, or stands for when it is not set.
func (p profile) cacheName() string {
	uid := strconv.Itoa(os.Getuid())
	expand := strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{USERID}", uid, "%{TEMP}", os.TempDir(), "%{username}", os.Getenv("USER"))
	return cmp.Or(os.Getenv("KRB5CCNAME"), expand.Replace(cmp.Or(p.setting("default_ccache_name"), "/tmp/krb5cc_%{uid}")))
}

// config returns what it takes to find a KDC. The KDC chooses the encryption, from all that the library has.
func (p profile) config() *config.Config {
	c := config.New()
	// The library's own lists leave out AES-SHA2, which is all that some realms have.
	for _, offered := range []*[]int32{&c.LibDefaults.DefaultTktEnctypeIDs, &c.LibDefaults.DefaultTGSEnctypeIDs, &c.LibDefaults.PermittedEnctypeIDs} {
		*offered = slices.Insert(*offered, 2, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128)
	}
	c.LibDefaults.DefaultRealm = p.setting("default_realm")
	c.LibDefaults.DNSLookupKDC = !slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, strings.ToLower(p.setting("dns_lookup_kdc")))
	if limit, err := strconv.Atoi(p.setting("udp_preference_limit")); err == nil {
		c.LibDefaults.UDPPreferenceLimit = limit
	}
	for key, values := range p {
		switch path := strings.Split(key, "/"); {
		case len(path) == 2 && path[0] == "domain_realm":
			c.DomainRealm[strings.ToLower(path[1])] = values[0]
		case len(path) == 3 && path[0] == "realms" && path[2] == "kdc":
			c.Realms = append(c.Realms, config.Realm{Realm: path[1], KDC: kdcAddresses(values)})
		}
	}
	return c
}

func kdcAddresses(values []string) (addresses []string) {
	for _, value := range values {
		host, _, _ := strings.Cut(value, " ")
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), "88")
		}
		addresses = append(addresses, host)
	}
	return addresses
}
