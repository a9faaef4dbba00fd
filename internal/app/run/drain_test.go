package run

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// The test binary is also the command: given uploadVariable, it writes to a tunnel until that is full, and leaves.
const (
	uploadVariable = "TEST_UPLOAD_TO"
	// nowhere has it wait for the end of its stdin instead.
	nowhere = "nowhere"
)

func TestMain(m *testing.M) {
	target := os.Getenv(uploadVariable)
	switch target {
	case "":
		os.Exit(m.Run())
	case nowhere:
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	conn, err := openTunnel(strings.TrimPrefix(os.Getenv("HTTPS_PROXY"), "http://"), target)
	total := 0
	for chunk := make([]byte, 64<<10); err == nil; {
		var n int
		conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		n, err = conn.Write(chunk)
		total += n
	}
	fmt.Println(total)
}

func openTunnel(proxyAddress, target string) (net.Conn, error) {
	conn, err := net.Dial("tcp", proxyAddress)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	for reply, line := bufio.NewReader(conn), ""; err == nil && line != "\r\n"; {
		line, err = reply.ReadString('\n')
	}
	return conn, err
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// An upload is a job whose command sends to a server that reads nothing by itself.
type upload struct {
	Job
	proxy, server net.Listener
	// sent gives the number of bytes that the command wrote, as it ends.
	sent    io.Reader
	console strings.Builder
}

func newUpload(t *testing.T) *upload {
	u := &upload{proxy: listen(t), server: listen(t)}
	sent, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { sent.Close(); stdout.Close() })
	u.sent = sent
	u.Job = Job{
		Args: []string{os.Args[0]}, Env: []string{uploadVariable + "=" + u.server.Addr().String(), "GORACE=atexit_sleep_ms=0"},
		Stdin: os.Stdin, Stdout: stdout, Stderr: os.Stderr, Console: NewConsole(&u.console, false),
		Settings: app.Settings{Log: logging.New(io.Discard, logging.Options{}), Proxy: proxy.Config{Resolver: dnscheck.NewResolver(dnscheck.Config{})}},
	}
	return u
}

func TestWhatTheCommandSentIsDeliveredAfterItHasLeft(t *testing.T) {
	u := newUpload(t)
	ended := make(chan int)
	go func() { ended <- u.Run(u.proxy).Code }()
	var sent int64
	if _, err := fmt.Fscanln(u.sent, &sent); err != nil || sent == 0 {
		t.Fatal(sent, err)
	}
	time.Sleep(2 * quietTime) // The server is slower than the wait for a daemon.
	conn, err := u.server.Accept()
	if err != nil {
		t.Fatal(err)
	}
	got, err := io.Copy(io.Discard, conn)
	conn.Close()
	if code := <-ended; code != 0 || got != sent || strings.Contains(u.console.String(), "LOST") {
		t.Errorf("%d of %d bytes arrived, %v; exit code %d\n%s", got, sent, err, code, &u.console)
	}
}

func TestWhatCannotBeDeliveredInTimeIsOwnedUpTo(t *testing.T) {
	u := newUpload(t)
	u.drainLimit = 100 * time.Millisecond
	code := u.Run(u.proxy).Code
	if said := u.console.String(); code != 0 || !strings.Contains(said, "LOST") || !strings.Contains(said, "undelivered") {
		t.Errorf("exit code %d\n%s", code, said)
	}
}

// With an hour to drain in, this would outlast the test's own timeout.
func TestIdleConnectionOfADaemonDoesNotHoldTheRunUp(t *testing.T) {
	u := newUpload(t)
	u.drainLimit = time.Hour
	stdin, release, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	u.Stdin, u.Env = stdin, []string{uploadVariable + "=" + nowhere, "GORACE=atexit_sleep_ms=0"}
	ended := make(chan int)
	go func() { ended <- u.Run(u.proxy).Code }()
	daemon, err := openTunnel(u.proxy.Addr().String(), u.server.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer daemon.Close()
	release.Close()
	if code := <-ended; code != 0 || strings.Contains(u.console.String(), "LOST") {
		t.Errorf("exit code %d\n%s", code, &u.console)
	}
}
