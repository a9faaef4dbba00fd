package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// deadParent is at an address where the lab has nothing.
func (w *world) deadParent() *url.URL { return &url.URL{Scheme: "http", Host: w.HostPort("10.9.9.9")} }

func TestDeadParentIsSkippedAndReportedOnce(t *testing.T) {
	for _, remedy := range []inspect.Remedy{inspect.RemedyNextParent, inspect.RemedyDirect} {
		t.Run(string(remedy), func(t *testing.T) {
			eachMode(t, func(w *world) {
				origin := w.Site(site, &lab.Origin{})
				w.parents(w.deadParent(), nil)
				if remedy == inspect.RemedyNextParent {
					next := w.NewParent(nil)
					next.DNS.Set(site, lab.At(origin.IP))
					w.parents(w.deadParent(), next.URL, nil)
				}
				for range 3 {
					w.wantBody(w.get(site), hello)
				}
				found := w.wantFindings(want{cause: inspect.CauseParentUnreachable, outcome: inspect.Healed, remedy: remedy})
				if found[0].Evidence.Parent != w.deadParent().Host {
					w.Errorf("%+v", found)
				}
			})
		})
	}
}

func TestParentThatHangsUpIsPassedByAndOneOfAnotherProtocolIsNot(t *testing.T) {
	for _, c := range []struct {
		scheme, reply string
		passed        bool
	}{{"http", "", true}, {"socks5h", "", true}, {"http", "SSH-2.0\r\n", false}, {"https", "HTTP/1.1 400 Bad Request\r\n\r\n", false}, {"https", "<html>Bad request", false}} {
		w := quietWorld(t, false)
		origin := w.Site(site, &lab.Origin{})
		w.ServeTCP(middleIP, func(conn *net.TCPConn) {
			_, _ = conn.Read(make([]byte, 16<<10))
			fmt.Fprint(conn, c.reply)
		})
		w.parents(&url.URL{Scheme: c.scheme, Host: w.HostPort(middleIP)}, nil)
		_, _, err := fetch(w.transport(), w.get(site))
		found := w.wantFindings(want{cause: inspect.CauseParentUnreachable})
		if (err == nil) != c.passed || (origin.Connections() > 0) != c.passed || strings.HasPrefix(found[0].Advice, "Write http://") != (c.scheme == "https") {
			t.Errorf("%+v: %v, %+v", c, err, found)
		}
	}
}

func TestParentThatRefusesIsNeverPassedBy(t *testing.T) {
	w := newWorld(t, false)
	origin := w.Site(site, &lab.Origin{})
	w.parents(w.NewParent(nil).URL, nil)
	w.wantAbort(w.get(site), nil)
	if w.wantFindings(want{cause: inspect.CauseParentRefused}); origin.Connections() > 0 {
		w.Error("it went direct")
	}
}

func TestTunnelThroughAnHTTPSParentOutlastsPauses(t *testing.T) {
	w := newWorld(t, false)
	parent := w.NewHTTPSParent()
	parent.DNS.Set(site, lab.At(w.Site(site, &lab.Origin{Handler: lab.File(archive)}).IP))
	w.parents(parent.URL)
	transport := w.transport()
	transport.DisableKeepAlives = false
	for range 3 {
		w.wantBodyVia(transport, w.get(site), archive)
		time.Sleep(2 * moment) // The client pauses for longer than the relay keeps its buffers.
	}
	w.wantResults(inspect.ResultOK)
	w.wantFindings()
}

func TestFailedPACFile(t *testing.T) {
	failure := errors.New("the PAC file a.pac could not be fetched")
	for name, fallback := range map[string][]*url.URL{"refuses": nil, "is reported": {nil}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, false)
			w.Site(site, &lab.Origin{})
			w.config.Parents = func(context.Context, string, inspect.Target) ([]*url.URL, error) { return fallback, failure }
			conn, _, reply := w.connect(site, "")
			conn.Close()
			found := w.wantFindings(want{cause: inspect.CausePAC})[0]
			if went := fallback != nil; (reply.StatusCode == http.StatusOK) != went || (found.Outcome == inspect.Healed) != went || !strings.Contains(found.Summary, "a.pac") {
				w.Errorf("%s, %+v", reply.Status, found)
			}
		})
	}
}

func TestClientsOwnLoginReachesAParentThatHasNone(t *testing.T) {
	t.Parallel()
	right, wrong := url.UserPassword("ci", "secret"), url.UserPassword("ci", "wrong")
	for name, c := range map[string]struct {
		parents, clients *url.Userinfo
		ownLogin, passes bool
	}{
		"it is lent":                {clients: right, passes: true},
		"the parent's own outranks": {parents: right, clients: wrong, passes: true},
		"it was for this proxy":     {clients: right, ownLogin: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(w *world) {
				parent, origin, plain := w.NewParent(right), w.Site(site, &lab.Origin{}), w.servePlainEcho()
				parent.DNS.Set(site, lab.At(origin.IP))
				parent.DNS.Set("plain.test", lab.At("127.0.0.9"))
				w.parents(&url.URL{Scheme: "http", User: c.parents, Host: parent.URL.Host})
				if c.ownLogin {
					w.config.Authenticate = func(_, _ string) bool { return true }
				}
				passes := func(login *url.Userinfo, req *http.Request) bool {
					transport := w.transport()
					transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", User: login, Host: must(transport.Proxy(req)).Host})
					reply, _, err := fetch(transport, req)
					return err == nil && reply.StatusCode == http.StatusOK
				}
				for _, req := range []*http.Request{w.get(site), request(http.MethodGet, plain, nil)} {
					if passes(c.clients, req) != c.passes {
						w.Errorf("%s: passes is not %v", req.URL.Scheme, c.passes)
					}
					if c.parents == nil && passes(nil, req) {
						w.Errorf("%s: a client with no login has used another's", req.URL.Scheme)
					}
				}
			})
		})
	}
}

func TestSOCKSWithRemoteNames(t *testing.T) {
	w := newWorld(t, true)
	socks := w.NewSOCKS(url.UserPassword("ci", "secret"))
	origin := w.Serve(&lab.Origin{Certificate: w.Root.Issue(site), Handler: lab.File(archive), Link: lab.Once(lab.FlipDown, 1<<20)})
	plain := w.servePlainEcho()
	socks.DNS.Set(site, lab.At(origin.IP))
	socks.DNS.Set("plain.test", lab.At("127.0.0.9"))
	w.parents(socks.URL)
	w.wantBody(w.get(site), archive)
	w.wantBody(request(http.MethodPost, plain, hello), hello)
	if w.wantFindings(want{kind: inspect.BadRecordMAC, outcome: inspect.Healed}); w.DNS.Queries(site) > 0 {
		w.Error("the name was looked up here")
	}
}

func TestSOCKSWithLocalNamesIsSteered(t *testing.T) {
	w := newWorld(t, false)
	socks := w.NewSOCKS(nil)
	socks.URL.Scheme = "socks5"
	vault := w.Serve(&lab.Origin{IP: "10.1.0.4", Certificate: w.Root.Issue(lab.KeyVaultNames()...)})
	right := w.Site(blob, &lab.Origin{IP: "10.1.0.7"})
	w.DNS.Set(blob, lab.At(vault.IP, right.IP))
	w.parents(socks.URL)
	w.wantBody(w.get(blob), hello)
	w.wantFindings(want{kind: inspect.WrongCertificate, outcome: inspect.Healed, address: vault.IP})
	if asked := socks.Asked(); slices.Contains(asked, blob) || !slices.Contains(asked, right.IP) {
		w.Errorf("the parent was asked for %v", asked)
	}
}
