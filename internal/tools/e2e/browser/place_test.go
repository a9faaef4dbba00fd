package browser

import (
	"fmt"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	fix  = "resolvectl flush-caches"
	news = `document.getElementById("news")`
)

func featuredCard(host string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("#findings .card")].find((card) => card.querySelector(".name").textContent == %q)`, host)
}

// holdStill marks an element, and returns the condition that it is still on the page and has not moved on the screen.
func holdStill(b tab, element string) string {
	b.want(`window.held = ` + element + `, window.heldAt = held.getBoundingClientRect().top, true`)
	return `held.isConnected && Math.abs(held.getBoundingClientRect().top - heldAt) <= 1`
}

// placeTests need nothing of a browser but its script, so every browser runs them.
var placeTests = map[string]func(*site, tab){
	"a card that is being read stays put": func(s *site, b tab) {
		s.failWithFix("m.test")
		b.waitFor(featuredCard("m.test"))
		still := holdStill(b, featuredCard("m.test"))
		for n := range 8 {
			s.failWithFix(fmt.Sprintf("b%d.test", n))
		}
		b.waitFor(news + `.textContent == "8 new" && !` + news + `.hidden`)
		b.want(still)
		b.want(news + `.click(), true`)
		b.want(featuredCard("b0.test") + ` && ` + news + `.hidden`)
	},

	"a selection does not grow": func(s *site, b tab) {
		s.failWithFix("m.test")
		b.waitFor(featuredCard("m.test"))
		still := holdStill(b, featuredCard("m.test")+`.querySelector(".command code")`)
		b.want(`getSelection().selectAllChildren(held), true`)
		s.failWithFix("a.test")
		s.failWithFix("m.test")
		b.waitFor(`!` + news + `.hidden`)
		b.want(fmt.Sprintf(`getSelection().toString() == %q`, fix))
		b.want(still)
	},

	"the rows in view stay put": func(s *site, b tab) {
		b.want(row("host40.test") + `.scrollIntoView(), true`)
		still := holdStill(b, row("host45.test"))
		s.failWithFix("a.test")
		s.failWithFix("host40.test")
		s.succeed("above.test")
		b.waitFor(row("above.test"))
		b.want(still)
	},

	"the first finding needs no click": func(s *site, b tab) {
		s.failWithFix("a.test")
		b.waitFor(featuredCard("a.test"))
		b.want(`scrollY == 0`)
	},
}

func testPlace(t *testing.T, open func(t *testing.T, url string) tab) {
	for name, test := range placeTests {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			for n := 10; n < 99; n++ {
				s.succeed(fmt.Sprintf("host%d.test", n))
			}
			test(s, open(t, s.URL))
		})
	}
}

func TestPlaceIsKept(t *testing.T) {
	testPlace(t, func(t *testing.T, url string) tab { return open(t, url) })
}

func (s *site) failWithFix(host string) {
	f := failure(host, inspect.DNSFailure, inspect.Evidence{Cause: inspect.CauseNoSuchName})
	f.Command = fix
	s.Observe(f)
}
