package process

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const dialVariable = "PROCESS_TEST_DIAL"

// TestMain lets this program be a client, which stays until its connection is closed.
func TestMain(m *testing.M) {
	if address := os.Getenv(dialVariable); address == "" {
		m.Run()
	} else if conn, err := net.Dial("tcp", address); err == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

// connect starts a client, and returns the ends of its connection and a function that ends it.
func connect(t *testing.T, prepare func(*exec.Cmd)) (from, to netip.AddrPort, end func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	self, _ := os.Executable()
	cmd := exec.Command(self, "two words")
	cmd.Env = append(os.Environ(), dialVariable+"="+listener.Addr().String(), "GORACE=atexit_sleep_ms=0")
	if prepare(cmd); cmd.Start() != nil {
		t.Skip("this user cannot start such a client")
	}
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	end = func() {
		conn.Close()
		_ = cmd.Wait()
	}
	t.Cleanup(end)
	return netip.MustParseAddrPort(conn.RemoteAddr().String()), netip.MustParseAddrPort(conn.LocalAddr().String()), end
}

func asItIs(*exec.Cmd) {}

func TestClientIsFoundByItsConnection(t *testing.T) {
	from, to, _ := connect(t, asItIs)
	client := ClientOf(from, to)
	p := client.Process()
	if p == nil || p.Program != "process.test" || p.Args[1] != "two words" || !slices.Contains(p.Env, dialVariable+"="+to.String()) {
		t.Fatalf("%+v", p)
	}
	if _, err := os.Stat(p.Path("process_test.go")); err != nil || !client.IsOurs() || !client.IsDescendant() {
		t.Errorf("%v, ours: %v, a descendant: %v", err, client.IsOurs(), client.IsDescendant())
	}
}

func TestClientThatHasLeftOrIsElsewhereIsNobody(t *testing.T) {
	from, to, end := connect(t, asItIs)
	end()
	for _, client := range []*Client{ClientOf(from, to), ClientOf(netip.MustParseAddrPort("192.0.2.1:5000"), to)} {
		if client.IsOurs() || client.IsDescendant() || client.Process() != nil {
			t.Errorf("%s is known", client.from)
		}
	}
}

func TestFamilyHoldsOnlyWhatBeganAfterItAndStillRuns(t *testing.T) {
	earlier := NewFamily()
	_, to, end := connect(t, asItIs)
	later := NewFamily()
	dials := func(entry string) bool { return strings.HasSuffix(entry, "="+to.String()) }
	if !earlier.AnyHas(dials) || !Everyone().AnyHas(dials) || later.AnyHas(dials) {
		t.Error("the client is in the wrong families")
	}
	span := samplePeriod
	lab.Eventually(lab.Within(t, time.Minute), nil, func() error {
		span *= 2 // On a busy machine, a short span may hold no sample.
		ctx, cancel := context.WithTimeout(t.Context(), span)
		defer cancel()
		if programs := earlier.Sample(ctx).Programs(); !slices.Contains(programs, "process.test") {
			return fmt.Errorf("the samples hold %q", programs)
		}
		return nil
	})
	if end(); earlier.AnyHas(dials) {
		t.Error("the client has ended, and is still found")
	}
}
