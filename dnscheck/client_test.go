package dnscheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	good = "@ A 192.0.2.1"
	soa  = "test. SOA ns.test. admin.test. 1 1 1 1 1"
)

func TestReplies(t *testing.T) {
	for name, c := range map[string]struct {
		behave  func(*query)
		want    string
		queries int
	}{
		"families take turns": {always("@ A 192.0.2.9", "@ A 192.0.2.1", "@ A 192.0.2.9", "@ A 192.0.2.5", "@ AAAA 2001:db8::2", "@ AAAA 2001:db8::1"),
			"[192.0.2.9 2001:db8::2 192.0.2.1 2001:db8::1 192.0.2.5]", 1},
		"IPv6 only": {always("@ AAAA 2001:db8::1"), "[2001:db8::1]", 1},
		"any order and case": {always("C.test. A 192.0.2.1", "b.TEST. CNAME c.Test.", "FILES.test. CNAME B.test.", soa),
			"[b.test c.test] [192.0.2.1]", 1},
		"question in another case": {func(q *query) {
			m := q.reply(good)
			m.Question[0].Name = "FiLeS.TeSt."
			q.send(m)
		}, "[192.0.2.1]", 1},
		"address under the first name": {always("@ CNAME b.test.", good, soa), "[b.test] [192.0.2.1]", 1},
		"DNAME and others are no strays": {always("test. DNAME other.", "@ CNAME files.other.", "files.other. A 192.0.2.1", "test. NS ns.test.", "other. SOA a. b. 1 1 1 1 1"),
			"[files.other] [192.0.2.1]", 1},
		"strays": {always("ns1.test. A 192.0.2.53", good, "ns1.test. AAAA 2001:db8::53", "x.test. CNAME y.test."),
			"[192.0.2.1] [ns1.test A 192.0.2.53 x.test CNAME y.test ns1.test AAAA 2001:db8::53]", 1},
		"only strays":      {always("other.test. A 192.0.2.53"), "no_address [other.test A 192.0.2.53]", 1},
		"no such name":     {func(q *query) { q.fail(dns.RcodeNameError) }, "no_such_name", 1},
		"dangling alias":   {func(q *query) { q.fail(dns.RcodeNameError, "@ CNAME gone.test.") }, "[gone.test] no_such_name", 1},
		"alias of nothing": {always("@ CNAME b.test.", soa), "[b.test] no_address", 1},
		"unfinished chain": {func(q *query) {
			q.answer(map[string]string{site: "@ CNAME b.test.", "b.test": "@ CNAME c.test.", "c.test": good}[q.name])
		}, "[b.test c.test] [192.0.2.1]", 3},
		"loop in one reply": {always("@ CNAME b.test.", "b.test. CNAME @"), "[b.test] resolver_error a CNAME loop", 1},
		"loop across replies": {func(q *query) {
			q.answer(map[string]string{site: "@ CNAME b.test.", "b.test": "@ CNAME files.test."}[q.name])
		}, "[b.test] resolver_error a CNAME loop", 2},
		"fails once": {func(q *query) {
			if q.nth == 1 {
				q.fail(dns.RcodeServerFailure)
			} else {
				q.answer(good)
			}
		}, "[192.0.2.1]", 2},
		"always fails": {func(q *query) { q.fail(dns.RcodeServerFailure) }, "resolver_error SERVFAIL", len(attempts)},
		"refuses with a bare header": {func(q *query) {
			q.send(&dns.Msg{MsgHdr: dns.MsgHdr{Id: q.Id, Response: true, Rcode: dns.RcodeRefused}})
		}, "resolver_error REFUSED", len(attempts)},
		"knows no EDNS": {func(q *query) {
			if q.IsEdns0() != nil {
				q.fail(dns.RcodeFormatError)
			} else {
				q.answer(good)
			}
		}, "[192.0.2.1]", 2},
		"denies the name for AAAA": {onlyA(func(q *query) { q.fail(dns.RcodeNameError) }), "[192.0.2.1]", 1},
		"fails for AAAA":           {onlyA(func(q *query) { q.fail(dns.RcodeServerFailure) }), "[192.0.2.1]", 1},
		"truncates": {overUDP(func(q *query) {
			m := q.reply()
			m.Truncated = true
			q.send(m)
		}), "[192.0.2.1]", 2},
		"cuts a record with no TC": {overUDP(func(q *query) {
			packet := must(q.reply("@ A 192.0.2.8", "@ A 192.0.2.9").Pack())
			q.sendBytes(packet[:len(packet)-3])
		}), "[192.0.2.1]", 2},
		"promises more records than it sends": {overUDP(func(q *query) {
			packet := must(q.reply("@ A 192.0.2.8").Pack())
			packet[answerCountAt+1]++
			q.sendBytes(packet)
		}), "[192.0.2.1]", 2},
		"noise before the reply": {func(q *query) {
			other := q.reply("@ A 192.0.2.66")
			other.Id++
			q.sendBytes([]byte("x"))
			q.send(other)
			q.send(q.Msg) // the query, echoed
			q.answer(good)
		}, "[192.0.2.1]", 1},
		"another question first": {func(q *query) {
			if q.a {
				q.send(otherQuestion(q))
			}
			q.answer(good)
		}, "[192.0.2.1] [other.test A (question)]", 1},
		"hostile names": {always(`@ CNAME a\027[2J\010##[x.test.`, `a\027[2J\010##[x.test. A 192.0.2.1`, soa), `[a\027[2j\010# #[x.test] [192.0.2.1]`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := forward(t, c.behave)
			a := newResolver(t, Config{Server: server.addr}).Lookup(t.Context(), site)
			want(t, a, c.want)
			if len(server.names()) != c.queries || a.Host != site || a.Source != inspect.SourceDNS || a.Resolver != server.addr {
				t.Errorf("A queries %q, want %d; answer %+v", server.names(), c.queries, a)
			}
		})
	}
}

// onlyA answers A queries well, and leaves AAAA to broken.
func onlyA(broken func(*query)) func(*query) {
	return func(q *query) {
		if q.a {
			q.answer(good)
		} else {
			broken(q)
		}
	}
}

// overUDP answers well over TCP, and leaves UDP to broken.
func overUDP(broken func(*query)) func(*query) {
	return func(q *query) {
		if q.tcp {
			q.answer(good)
		} else {
			broken(q)
		}
	}
}

func otherQuestion(q *query) *dns.Msg {
	m := q.reply("@ A 192.0.2.66")
	m.Question[0].Name = "other.test."
	return m
}

func TestLostReplies(t *testing.T) {
	answerIf := func(condition func(*query) bool) func(*query) {
		return func(q *query) {
			if condition(q) {
				q.answer(good, "@ AAAA 2001:db8::1")
			}
		}
	}
	const both = "[192.0.2.1 2001:db8::1]"
	resend := func(p *pace) { p.resend = 150 * time.Millisecond }
	giveUp := func(p *pace) { p.resend, p.lookup = 50*time.Millisecond, 500*time.Millisecond }
	for name, c := range map[string]struct {
		behave func(*query)
		hurry  func(*pace)
		want   string
	}{
		"first is lost":     {answerIf(func(q *query) bool { return q.nth > 1 }), resend, both},
		"EDNS is dropped":   {answerIf(func(q *query) bool { return q.IsEdns0() == nil }), resend, both},
		"UDP is dropped":    {answerIf(func(q *query) bool { return q.tcp }), func(p *pace) { p.resend = 400 * time.Millisecond }, both},
		"only a late reply": {answerIf(func(q *query) bool { return q.nth == 1 && sleep(t.Context(), 800*time.Millisecond) }), resend, both},
		"AAAA is dropped":   {answerIf(func(q *query) bool { return q.a }), func(p *pace) { p.grace = time.Millisecond }, "[192.0.2.1]"},
		"A is dropped":      {answerIf(func(q *query) bool { return !q.a }), func(p *pace) { p.patience = time.Millisecond }, "[2001:db8::1]"},
		"dead":              {func(*query) {}, giveUp, "resolver_silent"},
		"only other questions": {func(q *query) { q.send(otherQuestion(q)) }, giveUp,
			"wrong_question [other.test A (question) other.test AAAA (question)]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newResolver(t, Config{Server: forward(t, c.behave).addr})
			c.hurry(&r.pace)
			want(t, r.Lookup(t.Context(), site), c.want)
		})
	}
}

func TestNothingListens(t *testing.T) {
	r := newResolver(t, Config{Server: closedPort(t)})
	r.pace = defaultPace()
	if a := r.Lookup(t.Context(), site); a.Failure != inspect.CauseResolverSilent || strings.Contains(a.Detail, "127.0.0.1") {
		t.Errorf("got %+v", a)
	}
}

func TestOversizeReplies(t *testing.T) {
	// 100 records exceed what EDNS offered, and 300 the buffer.
	for count, kept := range map[int]int{100: 100, 300: addressLimit} {
		var records []string
		for i := range count {
			records = append(records, fmt.Sprintf("@ A 10.0.%d.%d", i/256, i%256))
		}
		server := forward(t, func(q *query) {
			if q.tcp {
				q.w.Close()
			} else {
				q.answer(records...)
			}
		})
		a := newResolver(t, Config{Server: server.addr}).Lookup(t.Context(), site)
		if len(a.Addresses) != kept || a.Addresses[0].String() != "10.0.0.0" {
			t.Errorf("of %d records: %s", count, brief(a))
		}
	}
}

func TestEndlessChain(t *testing.T) {
	server := forward(t, always("@ CNAME x"))
	a := newResolver(t, Config{Server: server.addr}).Lookup(t.Context(), site)
	if a.Failure != inspect.CauseResolverError || len(a.Chain) != chainLimit {
		t.Errorf("got %s", brief(a))
	}
}

func TestSearchList(t *testing.T) {
	const pod = "search ci.svc.cluster.local svc.cluster.local\noptions ndots:5"
	for _, c := range []struct{ conf, host, want, domain, asked string }{
		{pod, "api.prod", "[10.96.0.7]", "svc.cluster.local", "api.prod.ci.svc.cluster.local api.prod.svc.cluster.local"},
		{pod, site, "[192.0.2.1]", "", "files.test.ci.svc.cluster.local files.test.svc.cluster.local files.test"},
		{pod, blob, "[gone.test] no_such_name", "", blob + ".ci.svc.cluster.local " + blob + ".svc.cluster.local " + blob},
		{"search corp.test", "wiki", "[10.0.0.80]", "corp.test", "wiki.corp.test"},
		{"search corp.test", site, "[192.0.2.1]", "", site},
		{"search corp.test", "typo.test", "no_such_name", "", "typo.test"}, // and not the catch-all
		{"search broken.test corp.test", "wiki", "[10.0.0.80]", "corp.test", "wiki.broken.test wiki.corp.test"},
		{"search broken.test", "wiki", "resolver_error SERVFAIL", "", "wiki.broken.test wiki"},
		{"search " + strings.Repeat("long.", 49) + "test", "wiki-too-long", "no_such_name", "", "wiki-too-long"},
	} {
		server := forward(t, func(q *query) {
			switch {
			case q.name == "api.prod.svc.cluster.local":
				q.answer("@ A 10.96.0.7")
			case q.name == site:
				q.answer(good)
			case q.name == blob:
				q.fail(dns.RcodeNameError, "@ CNAME gone.test.")
			case under(q.name, "corp.test"):
				q.answer("@ A 10.0.0.80")
			case under(q.name, "broken.test"):
				q.fail(dns.RcodeServerFailure)
			default:
				q.fail(dns.RcodeNameError)
			}
		})
		a := newResolver(t, Config{Server: server.addr, ResolvConf: writeFile(t, c.conf)}).Lookup(t.Context(), c.host)
		want(t, a, c.want)
		if asked := strings.Join(slices.Compact(server.names()), " "); asked != c.asked || a.SearchDomain != c.domain {
			t.Errorf("%s: asked for %q, search domain %q", c.host, asked, a.SearchDomain)
		}
	}
}

// Whatever bytes arrive, an address is used only if a name on the chain owns it, and all text is clean.
func FuzzReply(f *testing.F) {
	q := &query{Msg: new(dns.Msg).SetQuestion(site+".", dns.TypeA)}
	q.Id = 7
	for _, m := range []*dns.Msg{
		q.reply(good), q.reply("@ CNAME b.test.", "b.test. A 192.0.2.1", "ns.test. A 192.0.2.53", soa), q.reply("@ CNAME @"), otherQuestion(q),
	} {
		f.Add(must(m.Pack()))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		w := newWalk(site, dns.TypeA)
		x := exchange{question: w.question(), id: q.Id}
		reply := x.accept(packet)
		if reply == nil {
			return
		}
		if finished := w.read(reply); finished == (w.answer.Failure == "" && len(w.answer.Addresses) == 0) {
			t.Errorf("finished is %v with %+v", finished, w.answer)
		}
		for _, addr := range w.answer.Addresses {
			if !slices.ContainsFunc(reply.Answer, func(rr dns.RR) bool {
				a, ok := rr.(*dns.A)
				return ok && a.A.String() == addr.String() && (strings.EqualFold(a.Hdr.Name, site+".") || slices.Contains(w.answer.Chain, strings.ToLower(a.Hdr.Name)))
			}) {
				t.Errorf("%s is not on the chain of %v", addr, reply)
			}
		}
		for _, stray := range w.answer.Strays {
			if sanitize.Line(stray, 1000) != stray {
				t.Errorf("unclean %q", stray)
			}
		}
	})
}
