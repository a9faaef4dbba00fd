package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/input"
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

	s.hung.Store(true)
	b.waitFor(says("Offline"))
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
	b.waitFor(news + `.click(), ` + visibleRows + "[0] == " + row("c.test"))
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
	b.want(news + `.click(), true`)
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
	b.want(`document.getElementById("pause").focus(), true`)
	b.press(" ")
	b.want(says("Paused"))
	b.waitFor("rounds.running == 0")
	s.succeed("a.test")
	b.want("rounds.ended = 0, true")
	b.waitFor("rounds.ended >= 4") // Two each of the page and of its health check.
	b.want("!" + row("a.test"))
	b.press(" ")
	b.waitFor(row("a.test"))
}

func TestMoreHostsThanRows(t *testing.T) {
	s := newSite(t)
	for n := range 1200 {
		s.succeed(fmt.Sprintf("h%d.test", n))
	}
	b := open(t, s.URL)
	b.want(visibleRows + ".length == 1001 && " + says("1,200 hosts") + ` && document.querySelector(".tiles .ok b").innerText == "1,200"`)
	s.fail("late.test", inspect.DNSFailure, inspect.Evidence{Cause: inspect.CauseNoSuchName})
	b.waitFor(visibleRows + "[0] == " + row("late.test"))
	b.search("h42.")
	b.want(visibleRows + `.map((row) => row.id).join() == "host-h42.test:443"`)
	b.filter("h1100.test")
	b.want(visibleRows + `.map((row) => row.querySelector(".name").innerText).join() == "other (201 hosts)"`)
}

// filter replaces what is in the filter's box.
func (b tab) filter(words string) {
	b.Helper()
	b.want(`document.getElementById("filter").select(), true`)
	b.press(words)
}

func TestFilter(t *testing.T) {
	s := newSite(t)
	s.succeed("files.test")
	s.fail("broken.test", inspect.DNSFailure, inspect.Evidence{Cause: inspect.CauseNoSuchName})
	b := open(t, s.URL)
	for typed, want := range map[string]string{
		"ok": "files.test", "failed": "broken.test", "roke": "broken.test", "dns_failure": "broken.test", "192.0.2.1": "files.test",
		`"https://me:secret@Files.test/a.zip?v=1":`: "files.test", "git::https://broken.test/m.git": "broken.test", "files.test:443": "files.test",
	} {
		b.filter(typed)
		if got := evaluate[string](b, visibleRows+`.map((row) => row.querySelector(".name").innerText).join()`); got != want {
			t.Errorf("%s shows %q, want %s", typed, got, want)
		}
	}
}

func TestCopyThenRecover(t *testing.T) {
	s := newSite(t)
	s.failWithFix("a.test")
	b := open(t, s.URL)
	b.want(`document.querySelector("#findings .copy").focus(), true`)
	b.press(kb.Enter)
	b.waitFor(says("Copied"))
	b.want(`document.getElementById("filter").focus(), true`)
	paste := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Commands: []string{"paste"}}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, paste); err != nil {
		t.Fatal(err)
	}
	b.waitFor(fmt.Sprintf(`document.activeElement.value == %q`, fix))

	s.succeed("a.test")
	b.waitFor(news + `.click(), ` + says("Working again since"))
	b.want(says("Now: 0 hosts failing, 1 recovered.") + ` && !document.getElementById("findings")`)
}
