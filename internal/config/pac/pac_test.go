package pac

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func addresses(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

func office() Network {
	names := map[string][]netip.Addr{"wiki.corp.test": addresses("fd00::7", "10.1.2.3"), "127.0.0.1": addresses("127.0.0.1")}
	return Network{
		Lookup: func(_ context.Context, host string) []netip.Addr { return names[host] },
		Roots:  func() *x509.CertPool { return nil },
		Own:    func() []netip.Addr { return addresses("fd00::9", "10.9.0.4") },
	}
}

func returning(expression string) string {
	return "function FindProxyForURL(url, host) {\n  return " + expression + ";\n}\n"
}

var wiki = inspect.Target{Host: "wiki.corp.test", Port: 443}

// onDisk writes text, and returns it as a File.
func onDisk(t *testing.T, text string, network Network) *File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "proxy.pac")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, _ := New(path, network)
	return file
}

func TestFunctions(t *testing.T) {
	for expression, want := range map[string]string{
		`url, host`: "https://wiki.corp.test/,wiki.corp.test",
		`isPlainHostName("wiki"), isPlainHostName(host), isPlainHostName("::1")`:                                                "true,false,false",
		`dnsDomainIs(host, ".corp.test"), dnsDomainIs("wiki", ".corp.test"), dnsDomainLevels(host)`:                             "true,false,2",
		`localHostOrDomainIs("wiki", host), localHostOrDomainIs("wik", host)`:                                                   "true,false",
		`shExpMatch(url, "https://*.c?rp.*"), shExpMatch(host, "wiki"), shExpMatch(host, "(a.test|*.[a-c]orp.test)")`:           "true,false,true",
		`dnsResolve(host), dnsResolve("gone.test") === null, dnsResolveEx(host)`:                                                "10.1.2.3,true,fd00::7;10.1.2.3",
		`isResolvable(host), isResolvable("gone.test"), isResolvableEx("::1")`:                                                  "true,false,true",
		`isInNet(host, "10.0.0.0", "255.0.0.0"), isInNet("10.1.2.3", "10.2.0.0", "255.255.0.0")`:                                "true,false",
		`isInNet(dnsResolve("gone.test"), "0.0.0.0", "0.0.0.0"), isInNet(host, "10.0.0.0", "eight")`:                            "false,false",
		`isInNetEx(host, "fd00::/8"), isInNetEx("10.1.2.3", "11.0.0.0/8")`:                                                      "true,false",
		`isInNet(host, "010.001.000.000", "255.255.000.000"), isInNet("0.1.2.3", "ten", "255.0.0.0")`:                           "true,false",
		`isValidIpAddress("10.1.2.3"), isValidIpAddress("10.1.2"), shExpMatch(host, "^w[a-z]+.*$"), shExpMatch("h12", "h\\d+")`: "true,false,true,true",
		`/^(\w+)\.(\w+)/.test(host), RegExp.$2, host.match(/(t.s)t/).length, RegExp.$1`:                                         "true,corp,2,tes",
		`myIpAddress(), myIpAddressEx()`: "10.9.0.4,fd00::9;10.9.0.4",
		`sortIpAddressList("10.0.0.9;::2;10.0.0.1"), convert_addr("104.16.41.2"), alert("hello") + ""`:  "::2;10.0.0.1;10.0.0.9,1745889538,undefined",
		`weekdayRange("SUN", "SAT", "GMT"), timeRange(0, 23), dateRange("JAN", "DEC"), dateRange(1995)`: "true,true,true,false",
	} {
		got, err := onDisk(t, returning("["+expression+"].join()"), office()).Find(t.Context(), "https", wiki)
		if got.Text != want || err != nil {
			t.Errorf("%s = %q, %v; want %q", expression, got, err, want)
		}
	}
}

func TestCalendar(t *testing.T) {
	now := time.Date(2025, time.December, 24, 23, 30, 10, 0, time.FixedZone("", -2*3600)) // a Wednesday
	functions := map[string]func(time.Time, []string) bool{"weekday": weekdayRange, "date": dateRange, "time": timeRange}
	for call, want := range map[string]bool{
		"weekday WED": true, "weekday WED GMT": false, "weekday MON FRI": true, "weekday FRI MON": false, "weekday SAT WED": true, "weekday": false,
		"time 23": true, "time 1 GMT": true, "time 9 17": false, "time 22 6": true, "time 23 0 23 29": false, "time 23 30 0 23 30 10": true, "time 1 2 3": false,
		"date 24": true, "date 25 GMT": true, "date 24 DEC": true, "date 24 DEC 2024": false, "date 1 15": false, "date NOV FEB": true, "date 2020 2030": true,
		"date 1 JUN 15 AUG": false, "date 20 DEC 5 JAN": true, "date OCT 2025 MAR 2026": true, "date 1 JAN 2025 23 DEC 2025": false, "date DEC 1": false, "date": false,
	} {
		words := strings.Fields(call)
		if got := functions[words[0]](inZone(now, words[1:])); got != want {
			t.Errorf("%s: %v", call, got)
		}
	}
}

// Match agrees with package path wherever that gives no other character a meaning.
func FuzzMatch(f *testing.F) {
	f.Add("a.b.corp.test", "*.c?rp.*t")
	f.Add("aab", "*ab*")
	f.Fuzz(func(t *testing.T, text, pattern string) {
		if strings.ContainsFunc(text+pattern, func(r rune) bool { return r > '~' || strings.ContainsRune(`/\[`, r) }) {
			return
		}
		if want, _ := path.Match(pattern, text); Match(text, pattern) != want {
			t.Errorf("Match(%q, %q) is not %v", text, pattern, want)
		}
	})
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	text := returning(`"PROXY a:1"`)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"a mark and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":          utf16,
		"Latin-1":         "// B\xfcro\n\xa0" + text,
		"a source map":    text + "//# sourceMappingURL=missing.map",
		"for Windows":     returning(`"DIRECT"`) + strings.Replace(text, "URL", "URLEx", 1),
	} {
		if got, err := onDisk(t, saved, office()).Find(t.Context(), "https", wiki); got.Text != "PROXY a:1" {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestFailureNamesTheFileAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "defines no function",
		"var FindProxyForURL = 1":               "defines no function",
		"<html>Sign in</html>":                  "is a web page",
		returning("'a' 'b'"):                    "syntax error on line 2",
		returning("missing(host)"):              "failed on line 2: ReferenceError",
		returning("undefined"):                  "returned no string for wiki.corp.test",
		returning("FindProxyForURL(url, host)"): "calls itself without end",
		strings.Repeat(" ", sizeLimit+1):        "larger than 1 MiB",
		strings.Repeat("(", sizeLimit):          "nest",
	} {
		_, err := onDisk(t, text, office()).Find(t.Context(), "https", wiki)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "proxy.pac") {
			t.Errorf("%.60q: %v; want %q", text, err, want)
		}
	}
}

func TestEndlessScriptIsStopped(t *testing.T) {
	s, _ := compile([]byte(`function FindProxyForURL(url, host) { while (host == "loop") {} return "DIRECT" }`), office())
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := s.find(ctx, "", "loop"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the loop ended with %v", err)
	}
	for range callLimit { // It gives its place back.
		s.calls <- struct{}{}
	}
	<-s.calls
	if got, err := s.find(t.Context(), "", "other"); got != "DIRECT" {
		t.Errorf("the next call: %q, %v", got, err)
	}
}

func TestSilentResolverDoesNotMeanDirect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := office()
		network.Lookup = func(ctx context.Context, _ string) []netip.Addr { <-ctx.Done(); return nil }
		file := onDisk(t, returning(`isResolvable(host) ? "PROXY a:1" : "DIRECT"`), network)
		var burst sync.WaitGroup
		for range 3 * callLimit { // Most never get as far as a look-up of their own.
			burst.Go(func() {
				if _, err := file.Find(t.Context(), "https", wiki); !errors.Is(err, errTooSlow) || !OutOfReach(err) {
					t.Error(err)
				}
			})
		}
		burst.Wait()
	})
}

func TestScriptInAnHTMLComment(t *testing.T) {
	for _, end := range []string{"//-->", "-->"} {
		if got, err := onDisk(t, "<!-- proxy.pac\n"+returning(`"PROXY a:1"`)+"\n"+end, office()).Find(t.Context(), "https", wiki); got.Text != "PROXY a:1" {
			t.Errorf("%s: %q, %v", end, got, err)
		}
	}
	for _, page := range []string{"<!-- portal -->\n<html>Sign in", "<!-- portal --><html>Sign in"} {
		if _, err := compile([]byte(page), office()); !errors.Is(err, errWebPage) {
			t.Errorf("%q: %v", page, err)
		}
	}
}

func TestCallsDoNotMix(t *testing.T) {
	file := onDisk(t, "var last; function FindProxyForURL(url, host) { last = host; dnsResolve(host); return url + last }", office())
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() {
			host := fmt.Sprint("h", i)
			if got, err := file.Find(t.Context(), "http", inspect.Target{Host: host, Port: 8080}); got.Text != "http://"+host+":8080/"+host {
				t.Errorf("%s: %q, %v", host, got, err)
			}
		})
	}
	all.Wait()
}

func TestFreshCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, own := office(), addresses("10.9.0.4")
		network.Own = func() []netip.Addr { return own }
		file := onDisk(t, returning(`"first"`), network)
		want := func(when, want string) {
			t.Helper()
			if got, err := file.Find(t.Context(), "https", wiki); got.Text != want || (got.Stale != nil) != strings.Contains(when, "bad") {
				t.Errorf("%s: %q, %v", when, got, err)
			}
			synctest.Wait()
		}
		change := func(text string, pause time.Duration) {
			if err := os.WriteFile(file.path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(pause)
		}
		want("at first", "first")
		change(returning(`"second"`), networkPoll)
		want("on the same network", "first")

		own = addresses("192.168.1.5")
		time.Sleep(networkPoll)
		want("on another network", "second")

		change(returning(`"third"`), maxAge)
		_, _ = file.Find(t.Context(), "https", wiki) // It starts the read, and does not wait.
		synctest.Wait()
		want("later", "third")

		own = nil
		change("<html>", networkPoll)
		want("when the new copy is bad", "third")
	})
}

func TestFetch(t *testing.T) {
	var fetches atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		switch r.URL.Path {
		case "/SECRET/proxy.pac":
			fmt.Fprint(w, returning(`"PROXY a:1"`))
		case "/SECRET/portal":
			fmt.Fprint(w, "<html>Sign in")
		case "/SECRET/large":
			fmt.Fprint(w, strings.Repeat(" ", 2*sizeLimit))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for location, want := range map[string]string{
		server.URL + "/SECRET/proxy.pac": "PROXY a:1",
		server.URL + "/SECRET/large":     "the PAC file at " + server.URL + " is larger than 1 MiB",
		server.URL + "/SECRET/gone":      "could not be fetched: 404",
		server.URL + "/SECRET/portal":    "could not be fetched: what came is a web page",
		"http://gone.test/SECRET":        "could not be fetched: its name has no address",
	} {
		file, _ := New(location, office())
		for range 2 {
			answer, err := file.Find(t.Context(), "https", wiki)
			if got := fmt.Sprint(answer.Text, err); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
				t.Errorf("%s: %s", location, got)
			}
		}
	}
	if fetches.Load() != 4 {
		t.Errorf("%d fetches of four files", fetches.Load())
	}
}

func TestFileURL(t *testing.T) {
	path := filepath.ToSlash(onDisk(t, returning(`"DIRECT"`), office()).path)
	path = "/" + strings.TrimPrefix(strings.Replace(path, ".pac", "%2Epac", 1), "/")
	for _, location := range []string{"file://" + path, "FILE://localhost" + path, "file:" + path} {
		if file, err := New(location, office()); err != nil || file.Check() != nil {
			t.Errorf("%s: %v, %v", location, err, file.Check())
		}
	}
}

func TestURLWithNoSchemeIsNotRepeated(t *testing.T) {
	for _, location := range []string{"ann:SECRET@wpad/a.pac", "wpad.corp.test/SECRET/a.pac", "wpad/a.pac?t=SECRET"} {
		if _, err := New(location, office()); err == nil || !strings.Contains(err.Error(), "http://") || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestOldCopySeesTheNewNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, own := office(), addresses("10.9.0.4")
		network.Own = func() []netip.Addr { return own }
		file := onDisk(t, "var ip = myIpAddress();"+returning("ip"), network)
		for _, ip := range []string{"10.9.0.4", "192.168.1.5"} {
			own = addresses(ip)
			time.Sleep(networkPoll)
			if got, err := file.Find(t.Context(), "https", wiki); got.Text != ip {
				t.Errorf("at %s: %v, %v", ip, got, err)
			}
			os.Remove(file.path)
		}
	})
}
