// Package browser tests the live page and the HTML report in headless Chromium and, with the tag firefox, in Firefox.
package browser

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this folder")

// patience covers a browser's start on a busy machine.
const patience = 2 * time.Minute

// A site is an admin listener whose records the test supplies.
type site struct {
	*report.Collector
	URL string
	// down makes it drop every connection, as if the proxy had gone.
	down atomic.Bool
	// hung makes it accept requests and never answer.
	hung atomic.Bool
}

// newSite also makes the test parallel, since each mostly waits for the page to refresh.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{Collector: report.NewCollector(report.CollectorOptions{})}
	handler := serve.AdminHandler(serve.Admin{
		Metrics: http.NotFoundHandler(), Report: s.Report, History: func(time.Duration) (report.Report, error) { return s.Report(), nil },
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if s.hung.Load() {
			<-r.Context().Done()
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *site) succeed(host string) {
	s.Observe(inspect.Handshake{Time: time.Now(), Target: inspect.Target{Host: host, Port: 443}, Result: inspect.ResultOK, Address: "192.0.2.1"})
}

func (s *site) fail(host string, kind inspect.Kind, e inspect.Evidence) {
	s.Observe(failure(host, kind, e))
}

func failure(host string, kind inspect.Kind, e inspect.Evidence) inspect.Finding {
	return judge.Alone(inspect.Fault{
		Time: time.Now(), Target: inspect.Target{Host: host, Port: 443},
		Kind: kind, Evidence: e,
	})
}

// A tab is a page in a window of its own.
type tab struct {
	*testing.T
	// holds evaluates a condition in the page.
	holds func(condition string) bool
	// ctx is set only in Chromium.
	ctx context.Context
}

// quickRounds shortens the page's pause between refreshes. It counts the rounds that have ended, and those under way.
const quickRounds = `{
	const realTimeout = setTimeout;
	window.rounds = { ended: 0, running: 0 };
	window.setTimeout = (step, delay) => delay !== refreshEvery ? realTimeout(step, delay) : realTimeout(async () => {
		rounds.running++;
		await step();
		rounds.running--, rounds.ended++;
	}, 250);
}`

// chromium is the one browser of all tests, since its start costs more than most of them.
var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

func startChromium(program string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	chromium.ctx, chromium.stop = ctx, func() { closeTab(); stopBrowser() }
	defer time.AfterFunc(patience, chromium.stop).Stop()
	chromium.err = chromedp.Do(ctx)
}

// open fails the test on any script error or breach of the page's policy.
func open(t *testing.T, url string, before ...func(tab)) tab {
	program := e2e.Tool(t, "chromium", "chromium-browser", "google-chrome")
	if chromium.once.Do(func() { startChromium(program) }); chromium.err != nil {
		t.Fatal(chromium.err)
	}
	ctx, cancel := context.WithTimeout(chromium.ctx, patience)
	ctx, closeTab := chromedp.NewContext(ctx)
	b, done := tab{T: t, ctx: ctx}, make(chan struct{})
	b.holds = func(condition string) bool { return evaluate[bool](b, "!!("+condition+")") }
	messages := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Source != "network" {
				t.Errorf("console: %s", m.Text)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); cancel(); <-done })
	b.do(chromedp.EmulateViewport(1280, 900))
	if _, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: quickRounds}); err != nil {
		t.Fatal(err)
	}
	for _, step := range before {
		step(b)
	}
	b.do(chromedp.Navigate(url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b tab) press(keys string) { b.Helper(); b.do(chromedp.KeyEvent(keys)) }

// search presses "/" as a keyboard does, in one event whose typing the page can cancel, and then types words.
func (b tab) search(words string) {
	b.Helper()
	slash := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, slash); err != nil {
		b.Fatal(err)
	}
	b.press(words)
}

func evaluate[T any](b tab, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b tab) want(condition string) {
	b.Helper()
	if !b.holds(condition) {
		b.Errorf("not so: %s", condition)
	}
}

func (b tab) waitFor(condition string) {
	b.Helper()
	lab.Eventually(lab.Within(b, patience), true, func() bool { return b.holds(condition) })
}

func (b tab) theme(name string) {
	b.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

func (b tab) screenshot(name string) {
	b.Helper()
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644)
	}
	if err != nil {
		b.Fatal(err)
	}
}
