package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const visibleRows = `[...document.querySelectorAll("#rows > details")].filter((row) => row.checkVisibility())`

func row(host string) string { return fmt.Sprintf(`document.getElementById("host-%s:443")`, host) }

func says(text string) string { return fmt.Sprintf(`document.body.innerText.includes(%q)`, text) }

func TestEmptyThenBusyThenGoneThenBack(t *testing.T) {
	s := newSite(t)
	b := open(t, s.URL)
	b.want(says("tlsmedic env"))
	b.screenshot("empty")

	s.succeed("first.test")
	b.waitFor(row("first.test"))
	b.want("!" + says("tlsmedic env") + ` && document.title.includes("1 host") && document.querySelector("#timeline rect.ok").getBBox().height > 0`)

	s.down.Store(true)
	b.waitFor(says("The proxy is not answering"))
	b.want(says("first.test") + " && " + says("Offline"))
	b.screenshot("gone")

	s.down.Store(false)
	b.waitFor("!" + says("The proxy is not answering"))
}

func TestKeyboardPlaceSurvivesRefresh(t *testing.T) {
	s := newSite(t)
	for _, host := range []string{"a.test", "b.test", "c.test", "unrelated.example"} {
		s.succeed(host)
	}
	b := open(t, s.URL)
	b.search(".TEST")
	s.succeed("d.test")
	s.succeed("new.example")
	b.waitFor(row("new.example"))
	b.want(visibleRows + `.length == 4 && document.activeElement.value == ".TEST"`)

	b.press(kb.Tab + kb.Tab + kb.Tab + kb.Enter)
	inPlace := row("c.test") + ".open && document.activeElement.parentNode == " + row("c.test")
	b.want(inPlace)
	s.fail("c.test", inspect.HandshakeFailed, inspect.Evidence{Address: "192.0.2.1", Cause: inspect.CauseReset})
	b.waitFor(visibleRows + "[0] == " + row("c.test"))
	b.want(inPlace + " && " + row("c.test") + `.querySelector(".path .blamed").innerText.includes("192.0.2.1")`)

	b.search("nothing")
	b.want(says("No host matches"))
}

func TestPatchedPageIsTheFreshPage(t *testing.T) {
	s := newSite(t)
	s.succeed("z.test")
	b := open(t, s.URL)
	for round, kinds := range [][]inspect.Kind{inspect.Kinds()[7:9], inspect.Kinds()} {
		for n, kind := range kinds {
			s.fail(fmt.Sprintf("h%d.test", n%4), kind, inspect.Evidence{Address: "192.0.2.1", Certificate: inspect.Certificate{Issuer: "<img src=x>"}})
		}
		s.succeed(fmt.Sprint("round", round))
		b.waitFor(row(fmt.Sprint("round", round)))
	}
	const main = `document.querySelector("main").outerHTML`
	patched := evaluate[string](b, main)
	b.want(says("<img src=x>") + " && document.images.length == 0")
	b.do(chromedp.Reload())
	if fresh := evaluate[string](b, main); patched != fresh {
		t.Errorf("patched:\n%s\nfresh:\n%s", patched, fresh)
	}
}

func TestPause(t *testing.T) {
	s := newSite(t)
	b := open(t, s.URL)
	b.press(kb.Tab + kb.Tab + kb.Tab + " ")
	b.want(says("Paused"))
	time.Sleep(500 * time.Millisecond) // for a refresh that was under way
	s.succeed("a.test")
	time.Sleep(2500 * time.Millisecond)
	b.want("!" + row("a.test"))
	b.press(" ")
	b.waitFor(row("a.test"))
}

func TestThousandHosts(t *testing.T) {
	s := newSite(t)
	for n := range 1000 {
		s.succeed(fmt.Sprintf("h%d.test", n))
	}
	b := open(t, s.URL)
	b.want(visibleRows + ".length == 1000")
	s.fail("late.test", inspect.DNSFailure, inspect.Evidence{Cause: inspect.CauseNoSuchName})
	b.waitFor(visibleRows + "[0] == " + row("late.test"))
	b.search("h42.")
	b.want(visibleRows + `.map((row) => row.id).join() == "host-h42.test:443"`)
}
