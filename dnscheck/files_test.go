package dnscheck

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

const sampleHosts = `10.0.0.1 first
# Copyright © somebody
#10.9.9.9 files.test

	10.1.0.4	FILES.Test.   alias#no space
fd00::4 files.test # a comment with other.test
10.1.0.4 files.test
10.1.0.999 broken
files.test 10.2.2.2
10.1.0.5
10.1.0.6 bad!name bücher.test
fe80::1%lo0 zoned
10.1.0.7` + "\u00a0" + `pasted`

func utf16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	return must(unicode.UTF16(order, bom).NewEncoder().String(text))
}

func TestHostsFilesAsEditorsSaveThem(t *testing.T) {
	const want = "map[alias:[10.1.0.4][5] files.test:[10.1.0.4 fd00::4][5 6] first:[10.0.0.1][1] pasted:[10.1.0.7][13] " +
		"xn--bcher-kva.test:[10.1.0.6][11] zoned:[fe80::1%lo0][12]]"
	crlf := strings.ReplaceAll(sampleHosts, "\n", "\r\n")
	for name, text := range map[string]string{
		"plain":                sampleHosts,
		"CRLF":                 crlf + "\r\n",
		"CR":                   strings.ReplaceAll(sampleHosts, "\n", "\r"),
		"BOM":                  "\ufeff" + crlf,
		"Windows-1252 comment": strings.ReplaceAll(crlf, "©", "\xa9"),
		"UTF-16LE":             utf16(crlf, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":             utf16(crlf, unicode.BigEndian, unicode.UseBOM),
	} {
		got := map[string]string{}
		for host, entry := range parseHosts(textfile.Decode([]byte(text))) {
			got[host] = fmt.Sprintf("%v%v", entry.addresses, entry.lines)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s:\ngot  %v\nwant %v", name, got, want)
		}
	}
}

func FuzzHosts(f *testing.F) {
	f.Add([]byte(sampleHosts))
	f.Add([]byte(utf16(sampleHosts, unicode.BigEndian, unicode.UseBOM)))
	f.Fuzz(func(t *testing.T, data []byte) {
		text := textfile.Decode(data)
		lines := strings.Split(text, "\n")
		for name, entry := range parseHosts(text) {
			if normal, err := hostname.Normalize(name); err != nil || normal != name {
				t.Errorf("no look-up can find %q", name)
			}
			for i, addr := range entry.addresses {
				line := lines[entry.lines[i]-1]
				if first, _ := hostname.Normalize(strings.Fields(line)[0]); first != addr.String() {
					t.Errorf("%s is not on the line %q", addr, line)
				}
			}
		}
	})
}

var resolvConfs = map[string]string{
	"": "{[] [] 1}",
	"nameserver 10.96.0.10\nsearch ci.svc.cluster.local svc.cluster.local\noptions ndots:5\n":       "{[10.96.0.10:53] [ci.svc.cluster.local svc.cluster.local] 5}",
	"nameserver 127.0.0.53\noptions edns0 trust-ad\nsearch .":                                       "{[127.0.0.53:53] [] 1}",
	"\ufeff; generated\r\n  NameServer\tfe80::1%eth0 # router\r\nSEARCH Corp.Test., b.test;old\r\n": "{[[fe80::1%eth0]:53] [corp.test b.test] 1}",
	"search a.test b.test\ndomain c.test":                                                           "{[] [c.test] 1}",
	"domain c.test\nsearch a.test a.test\n#search d.test":                                           "{[] [a.test] 1}",
	"nameserver\nnameserver dns.test\noptions ndots:x timeout:2\nsortlist 10.0.0.0":                 "{[] [] 1}",
	"options ndots:99": "{[] [] 15}",
	"options ndots:0":  "{[] [] 0}",
	"nameserver 10.0.0.1\nnameserver 10.0.0.1\nnameserver 10.0.0.2\nnameserver ::1\nnameserver 10.0.0.4": "{[10.0.0.1:53 10.0.0.2:53 [::1]:53] [] 1}",
}

func TestResolvConf(t *testing.T) {
	for text, want := range resolvConfs {
		conf := parseResolvConf(textfile.Decode([]byte(text)))
		if got := fmt.Sprintf("{%v %v %d}", conf.servers, conf.search, conf.ndots); got != want {
			t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

// What was understood, written back, is understood the same way.
func FuzzResolvConf(f *testing.F) {
	for text := range resolvConfs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		conf := parseResolvConf(text)
		written := fmt.Sprintf("search %s\noptions ndots:%d\nnameserver %s", strings.Join(conf.search, " "), conf.ndots, strings.Join(conf.servers, "\nnameserver "))
		if again := parseResolvConf(written); fmt.Sprint(again) != fmt.Sprint(conf) {
			t.Errorf("%v became %v", conf, again)
		}
	})
}

var servers = map[string]any{
	"10.0.0.2":                         "10.0.0.2:53",
	` "10.0.0.2:5353" `:                "10.0.0.2:5353",
	"fd00::2":                          "[fd00::2]:53",
	"[FD00::2]":                        "[fd00::2]:53",
	"[::1]:5353":                       "[::1]:5353",
	"localhost:5353":                   "127.0.0.1:5353",
	"@10.0.0.2":                        "10.0.0.2:53",
	"10.0.0.2#5353":                    "10.0.0.2:5353",
	"::1#5353":                         "[::1]:5353",
	"UDP://10.0.0.2:53/":               "10.0.0.2:53",
	"":                                 errServer,
	"10.0.0":                           errServer,
	"10.0.0.2:0":                       errServer,
	"10.0.0.2:70000":                   errServer,
	"10.0.0.0/8":                       errServer,
	"10.0.0.2, 10.0.0.3":               errServers,
	"dns.example":                      errByName,
	"tls://10.0.0.2":                   errEncrypted,
	"https://dns.example/query?secret": errEncrypted,
}

func TestParseServer(t *testing.T) {
	for typed, want := range servers {
		if got, err := ParseServer(typed); any(got) != want && any(err) != want {
			t.Errorf("ParseServer(%q) = %q, %v; want %v", typed, got, err, want)
		}
	}
}

func FuzzParseServer(f *testing.F) {
	for typed := range servers {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		server, err := ParseServer(typed)
		if err != nil {
			return
		}
		again, _ := ParseServer(server)
		if parsed, err := netip.ParseAddrPort(server); err != nil || parsed.Port() == 0 || again != server {
			t.Errorf("%q became %q, and then %q", typed, server, again)
		}
	})
}
