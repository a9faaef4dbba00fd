package browser

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/report/reporttest"
)

// worstContrast is the lowest WCAG contrast ratio between any text and the backgrounds behind it.
const worstContrast = `(() => {
	const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (layers) => {
		for (const colour of layers) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => c < 11 ? c / 3294 : ((c / 255 + .055) / 1.055) ** 2.4);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	return Math.min(...[...document.querySelectorAll("body :not(script, svg *)")]
		.filter((e) => [...e.childNodes].some((n) => n.nodeValue?.trim()))
		.map((e) => luminance([getComputedStyle(e).color]) / luminance(behind(e)))
		.map((ratio) => Math.max(ratio, 1 / ratio)));
})()`

func TestThemesAndWidths(t *testing.T) {
	s := newSite(t)
	incidents(t, s)
	b := open(t, s.URL)
	backgrounds := map[string]bool{}
	for _, theme := range []string{"light", "dark"} {
		b.theme(theme)
		backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
		if ratio := evaluate[float64](b, worstContrast); ratio < 4.5 {
			t.Errorf("%s: a contrast of %.2f is too low to read", theme, ratio)
		}
		b.screenshot(theme)
	}
	if len(backgrounds) != 2 {
		t.Errorf("the themes look alike: %v", backgrounds)
	}

	long := strings.Repeat("a", 63) + "." + strings.Repeat("b", 63) + ".test"
	s.fail(long, inspect.DNSServiceMismatch, inspect.Evidence{Address: "2001:db8:1111:2222:3333:4444:5555:6666", Provenance: inspect.Provenance{Chain: []string{"x." + long, "y." + long}}})
	b.waitFor(row(long))
	b.want(`[...document.querySelectorAll("details")].every((row) => row.open = true)`)
	for _, width := range []int64{1280, 840, 360} {
		b.do(chromedp.EmulateViewport(width, 900))
		b.want(fmt.Sprintf(`[...document.querySelectorAll("body :not(svg *)")].every((e) => e.getBoundingClientRect().right <= %d)`, width))
		b.screenshot(fmt.Sprint("open-", width))
	}
}

func TestFleet(t *testing.T) {
	s := newSite(t)
	if err := s.Merge(reporttest.Fleet()); err != nil {
		t.Fatal(err)
	}
	s.Observe(inspect.Notice{Reason: "forbidden"})
	s.failWithFix("mended.test")
	s.succeed("mended.test")
	b := open(t, s.URL)
	b.want(says("only on 3 of 6 agents") + " && " + says("--allow-to") + ` && document.querySelector("#Build-table a").href.endsWith("/runs/4709")`)
	if ratio := evaluate[float64](b, worstContrast); ratio < 4.5 {
		t.Errorf("a contrast of %.2f is too low to read", ratio)
	}
	b.screenshot("fleet")
	b.do(chromedp.EmulateViewport(360, 900))
	b.want(`document.documentElement.scrollWidth <= 360`)
	b.screenshot("fleet-360")
}

// build merges one run of a pool's agent, which meets damage or not.
func (s *site) build(t *testing.T, pool string, agent, number int, damaged bool) {
	t.Helper()
	var faults []inspect.Record
	if damaged {
		f := failure(reporttest.Assets, inspect.BadRecordMAC, inspect.Evidence{Obstacle: inspect.ObstacleTunnel})
		f.Time = reporttest.At(number)
		faults = append(faults, f)
	}
	r := reporttest.Build(fmt.Sprint("agent-", agent), number, faults...)
	r.Runs[0].Labels = map[string]string{"pool": pool}
	if err := s.Merge(r); err != nil {
		t.Fatal(err)
	}
}

func TestRecoveryIsByAgentAndLabel(t *testing.T) {
	s := newSite(t)
	for agent := range 3 {
		s.build(t, "b", agent, agent, true)
		s.build(t, "a", agent, 10+agent, false)
	}
	health := row(reporttest.Assets) + ".dataset.health"
	b := open(t, s.URL)
	b.want(health + ` == "failed" && ` + says("pool=b"))
	for agent := range 3 {
		s.build(t, "b", agent, 20+agent, false)
	}
	b.waitFor(news + `.click(), ` + health + ` == "recovered"`)
}

func TestFleetOfTwoHundred(t *testing.T) {
	s := newSite(t)
	for agent := range 200 {
		pool := []string{"west", "east", "north", "south"}[min(agent/60, 3)]
		s.build(t, pool, agent, agent, pool == "west")
	}
	b := open(t, s.URL)
	b.want(says("only on 60 of 200 agents") + " && " + says("pool=west") + " && !" + says("none worse"))
	b.screenshot("fleet-200")
	b.do(chromedp.EmulateViewport(360, 640))
	b.want(`document.documentElement.scrollWidth <= 360 && document.querySelector("#findings .card").getBoundingClientRect().top < 640`)
	b.screenshot("fleet-200-360")
}

func TestSavedReportNeedsNoScript(t *testing.T) {
	s := newSite(t)
	incidents(t, s)
	var page bytes.Buffer
	path := filepath.Join(t.TempDir(), "report.html")
	if err := render.Write(&page, s.Report(), render.HTML, false); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	b := open(t, (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String(), func(b tab) {
		if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
			t.Fatal(err)
		}
	})
	b.want(says("Azure Key Vault") + ` && getComputedStyle(document.querySelector(".path")).display == "flex"`)
	b.want("!" + says("Traffic") + ` && performance.getEntriesByType("resource").length == 0`)
	b.press(kb.Tab + kb.Enter)
	b.want(says("Traffic"))
	b.screenshot("saved")
}
