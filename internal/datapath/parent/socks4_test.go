package parent

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestSOCKS4(t *testing.T) {
	const granted = "\x00\x5a\x00\x00\x00\x00\x00\x00"
	const byAddress = "\x04\x01\x01\xbb\xc0\x00\x02\x07ci\x00"
	for name, test := range map[string]struct {
		target, request, reply string
		cause                  inspect.Cause
	}{
		"an address": {"192.0.2.7:443", byAddress, granted, ""},
		"a name":     {"a.test:80", "\x04\x01\x00\x50\x00\x00\x00\x01ci\x00a.test\x00", granted, ""},
		"refused":    {"192.0.2.7:443", byAddress, "\x00\x5b\x00\x00\x00\x00\x00\x00", inspect.CauseParentRefused},
		"not SOCKS":  {"192.0.2.7:443", byAddress, "HTTP/1.1", inspect.CauseParentUnreachable},
	} {
		t.Run(name, func(t *testing.T) {
			near, far := net.Pipe()
			asked := make(chan string, 1)
			go func() {
				defer far.Close()
				request := make([]byte, len(test.request))
				_, _ = io.ReadFull(far, request)
				asked <- string(request)
				_, _ = io.WriteString(far, test.reply+"first bytes")
			}()
			p := New(&url.URL{Scheme: "socks4a", User: url.User("ci"), Host: "socks.test:1080"},
				Config{Dial: func(context.Context, inspect.Target) (net.Conn, error) { return near, nil }})
			tunnel, _, err := p.Connect(t.Context(), test.target)
			if got := <-asked; got != test.request {
				t.Errorf("sent %q", got)
			}
			if failed, ok := errors.AsType[*Error](err); ok != (test.cause != "") || ok && failed.Cause != test.cause {
				t.Fatalf("got %v, want %q", err, test.cause)
			}
			if tunnel != nil {
				defer tunnel.Close()
				if got, _ := io.ReadAll(tunnel); string(got) != "first bytes" {
					t.Errorf("the tunnel gave %q", got)
				}
			}
		})
	}
}
