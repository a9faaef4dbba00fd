//go:build unix

package child

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// TestMain lets the test binary play the wrapper, and a command that names the signals that it gets.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "wrapper":
		signals := Catch()
		signals.sweep, _ = time.ParseDuration(os.Args[1])
		go nameSignals(os.Stderr, notified())
		os.Exit(signals.Run(Command{Args: []string{os.Args[0], "listener"}, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).Code)
	case "listener":
		signals := notified()
		fmt.Println("ready")
		nameSignals(os.Stdout, signals)
		os.Exit(7)
	}
	goleak.VerifyTestMain(m)
}

func notified() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	return signals
}

// nameSignals prints the number of each signal, up to the first SIGUSR2.
func nameSignals(to io.Writer, signals <-chan os.Signal) {
	for sig := range signals {
		fmt.Fprintln(to, number(sig))
		if sig == syscall.SIGUSR2 {
			return
		}
	}
}

func run(t *testing.T, c Command) Result {
	t.Helper()
	signals := Catch()
	defer signals.Release()
	c.Stdin, c.Stdout = os.Stdin, os.Stdout
	if c.Stderr == nil {
		c.Stderr = os.Stderr
	}
	return signals.Run(c)
}

func sh(script string, args ...string) []string { return append([]string{"sh", "-c", script}, args...) }

func pipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close(); writer.Close() })
	_ = reader.SetReadDeadline(time.Now().Add(30 * time.Second))
	return reader, writer
}

func TestExitCodes(t *testing.T) {
	file := func(text string, mode os.FileMode) []string {
		path := filepath.Join(t.TempDir(), "program")
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
		return []string{path}
	}
	for _, c := range []struct {
		args      []string
		code      int
		signalled bool
		says      string
	}{
		{args: sh("exit 42"), code: 42},
		{args: sh("kill -TERM $$"), code: 143, signalled: true},
		{args: file("exit 5\n", 0o700), code: 5},
		{args: file("exit 5\n", 0o600), code: 126, says: "permission denied"},
		{args: file("\x00\x01\x02", 0o700), code: 126, says: "exec format error"},
		{args: file("#!/no/such/interpreter\n", 0o700), code: 126, says: "interpreter"},
		{args: []string{"My Tools/none"}, code: 127, says: "no such file"},
		{args: []string{"sh ./build.sh"}, code: 127, says: "sh -c"},
		{args: []string{"no-such-program"}, code: 127, says: "no-such-program: command not found"},
		{args: []string{"./no-such-program"}, code: 127, says: "not found"},
		{args: []string{"curl -u ci:SECRET"}, code: 127, says: "separate words"},
		{args: []string{"TOKEN=SECRET", "make"}, code: 127, says: "env TOKEN=…"},
	} {
		got := run(t, Command{Args: c.args})
		message := fmt.Sprint(got.Err)
		if got.Code != c.code || got.Signalled != c.signalled || (got.Err != nil) != (c.says != "") || !strings.Contains(message, c.says) || strings.Contains(message, "SECRET") {
			t.Errorf("%q: %+v", c.args, got)
		}
	}
}

func TestStderrPassesUnchangedAndAtOnce(t *testing.T) {
	reader, writer := pipe(t)
	proceed := filepath.Join(t.TempDir(), "proceed")
	rest := make(chan []byte)
	go func() {
		// The command goes on only once its unfinished line has arrived.
		first := make([]byte, 4)
		_, _ = io.ReadFull(reader, first)
		_ = os.WriteFile(proceed, nil, 0o600)
		more, _ := io.ReadAll(reader)
		rest <- append(first, more...)
	}()
	var watched bytes.Buffer
	script := `printf 'a\r\377?' >&2; until [ -e "$0" ]; do sleep 0.01; done; head -c 300000 /dev/zero >&2`
	result := run(t, Command{Args: sh(script, proceed), Stderr: writer, Watch: &watched})
	writer.Close()
	want := append([]byte("a\r\xff?"), make([]byte, 300000)...)
	if got := <-rest; !bytes.Equal(got, want) || !bytes.Equal(watched.Bytes(), want) || !result.MidLine {
		t.Errorf("passed on %d bytes and watched %d: %+v", len(got), watched.Len(), result)
	}
}

func TestDaemonNeitherHoldsUpTheEndNorLosesItsStderr(t *testing.T) {
	reader, writer := pipe(t)
	proceed := filepath.Join(t.TempDir(), "proceed")
	var watched bytes.Buffer
	script := `(until [ -e "$0" ]; do sleep 0.01; done; echo late >&2) >/dev/null & echo early >&2`
	result := run(t, Command{Args: sh(script, proceed), Stderr: writer, Watch: &watched})
	writer.Close()
	if err := os.WriteFile(proceed, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(reader); string(got) != "early\nlate\n" || watched.String() != "early\n" || result.Code != 0 {
		t.Errorf("passed on %q (%v) and watched %q: %+v", got, err, &watched, result)
	}
}

func TestOmittedLinesAreAllThatIsLost(t *testing.T) {
	reader, writer := pipe(t)
	result := run(t, Command{Args: sh(`echo noise >&2; echo kept >&2; echo noise >&2`), Stderr: writer, Watch: io.Discard, Omit: regexp.MustCompile(`noise\n`)})
	writer.Close()
	if got, err := io.ReadAll(reader); string(got) != "kept\n" || result.MidLine {
		t.Errorf("passed on %q (%v): %+v", got, err, result)
	}
}

func TestClosedStderrReachesTheCommand(t *testing.T) {
	reader, writer := pipe(t)
	reader.Close()
	if result := run(t, Command{Args: sh(`while echo line >&2; do :; done; exit 1`), Stderr: writer, Watch: io.Discard}); result.Code == 0 {
		t.Errorf("%+v", result)
	}
}

// startWrapper returns once the command is ready. For each signal, the command prints a line to lines, and the wrapper to caught.
// Signals that are pending together arrive in any order, so a test reads caught before it sends the next.
func startWrapper(t *testing.T, sweep time.Duration) (wrapper *exec.Cmd, lines, caught *bufio.Scanner) {
	t.Helper()
	fromCommand, stdout := pipe(t)
	fromWrapper, stderr := pipe(t)
	wrapper = exec.Command(os.Args[0], sweep.String(), "wrapper")
	wrapper.Stdout, wrapper.Stderr, wrapper.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := wrapper.Start(); err != nil {
		t.Fatal(err)
	}
	lines = bufio.NewScanner(fromCommand)
	lines.Scan()
	return wrapper, lines, bufio.NewScanner(fromWrapper)
}

func TestEachSignalArrivesOnce(t *testing.T) {
	if signal.Ignored(syscall.SIGINT) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT) // Else the wrapper would inherit that it is ignored.
	}
	wrapper, lines, caught := startWrapper(t, 0)
	alone, group := wrapper.Process.Pid, -wrapper.Process.Pid
	// A SIGUSR1 follows each, so that a second copy would show before it.
	for _, step := range []struct {
		to  int
		sig syscall.Signal
	}{
		{alone, syscall.SIGINT}, {alone, syscall.SIGUSR1},
		{group, syscall.SIGINT}, {alone, syscall.SIGUSR1},
		{group, syscall.SIGTERM}, {alone, syscall.SIGUSR1},
		{group, syscall.SIGQUIT}, {alone, syscall.SIGUSR1},
		{alone, syscall.SIGTERM}, {alone, syscall.SIGUSR2},
	} {
		if err := syscall.Kill(step.to, step.sig); err != nil {
			t.Fatal(err)
		}
		lines.Scan()
		if lines.Text() != fmt.Sprint(int(step.sig)) {
			_ = syscall.Kill(group, syscall.SIGKILL)
			t.Errorf("sent %v to %d, and the command got %q", step.sig, step.to, lines.Text())
			break
		}
		if step.sig != syscall.SIGUSR2 { // After that one, the wrapper may end before it has printed.
			caught.Scan()
		}
	}
	_ = wrapper.Wait()
	if wrapper.ProcessState.ExitCode() != 7 {
		t.Errorf("the wrapper ended with %v", wrapper.ProcessState)
	}
}
