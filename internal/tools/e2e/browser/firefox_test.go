//go:build firefox

package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

func TestPlaceIsKeptInFirefox(t *testing.T) { testPlace(t, openFirefox) }

// A bidi is a session of WebDriver BiDi, which Firefox speaks with no driver.
type bidi struct {
	*testing.T
	ctx  context.Context
	conn *websocket.Conn
}

type params = map[string]any

// call subscribes to no events, so the next message is the reply.
func (b bidi) call(method string, p params, result any) {
	b.Helper()
	var reply struct {
		Error, Message string
		Result         json.RawMessage
	}
	err := wsjson.Write(b.ctx, b.conn, params{"id": 1, "method": method, "params": p})
	if err == nil {
		err = wsjson.Read(b.ctx, b.conn, &reply)
	}
	if err == nil && reply.Error == "" && result != nil {
		err = json.Unmarshal(reply.Result, result)
	}
	if err != nil || reply.Error != "" {
		b.Fatalf("%s: %v %s %s", method, err, reply.Error, reply.Message)
	}
}

func openFirefox(t *testing.T, page string) tab {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, startFirefox(ctx, t, page)+"/session", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	b := bidi{t, ctx, conn}
	var window struct{ Context string }
	b.call("session.new", params{"capabilities": params{}}, nil)
	b.call("browsingContext.create", params{"type": "tab"}, &window)
	b.call("browsingContext.navigate", params{"context": window.Context, "url": page, "wait": "complete"}, nil)

	return tab{T: t, holds: func(condition string) bool {
		var outcome struct {
			Result           struct{ Value bool }
			ExceptionDetails struct{ Text string }
		}
		b.call("script.evaluate", params{"expression": "!!(" + condition + ")", "target": params{"context": window.Context}, "awaitPromise": false}, &outcome)
		if outcome.ExceptionDetails.Text != "" {
			t.Fatalf("%s: %s", condition, outcome.ExceptionDetails.Text)
		}
		return outcome.Result.Value
	}}
}

// startFirefox returns the URL of its WebDriver endpoint. Its own requests go to page's listener as their proxy, which refuses them.
func startFirefox(ctx context.Context, t *testing.T, page string) string {
	profile := t.TempDir()
	site, _ := url.Parse(page)
	prefs := `user_pref("network.proxy.type", 1); user_pref("network.proxy.failover_direct", false); user_pref("network.proxy.allow_bypass", false);`
	for _, scheme := range []string{"http", "ssl"} {
		prefs += fmt.Sprintf(`user_pref("network.proxy.%s", %q); user_pref("network.proxy.%[1]s_port", %[3]s);`, scheme, site.Hostname(), site.Port())
	}
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(prefs), 0o600); err != nil {
		t.Fatal(err)
	}
	firefox := exec.CommandContext(ctx, e2e.Tool(t, "firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	firefox.Env = append(os.Environ(), "HOME="+profile)
	log, err := firefox.StderrPipe()
	if err == nil {
		err = firefox.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	drained := make(chan struct{})
	t.Cleanup(func() { <-drained; _ = firefox.Wait() }) // its children hold the pipe until they too have left the profile
	var endpoint string
	for lines := bufio.NewScanner(log); endpoint == "" && lines.Scan(); {
		_, endpoint, _ = strings.Cut(lines.Text(), "WebDriver BiDi listening on ")
	}
	go func() { _, _ = io.Copy(io.Discard, log); close(drained) }()
	if endpoint == "" {
		t.Fatal("Firefox ended before it listened")
	}
	return endpoint
}
