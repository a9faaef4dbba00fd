//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// startLimit allows for mitmproxy, which makes an RSA CA first.
	startLimit = 30 * time.Second
	stopLimit  = 3 * time.Second
	pollStep   = 20 * time.Millisecond
)

// A process is a running proxy.
type process struct {
	address string
	pid     int
	// origin is the host that open connects to.
	origin string
	// stop ends it and waits.
	stop func()
}

// command runs args with none of the user's settings, proxy variables above all.
func (b *bench) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir}, b.environment...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopLimit
	return cmd
}

// launch starts a contender, and returns once it has served a request in the mode that was asked for.
func (b *bench) launch(ctx context.Context, c contender, m mode, extra ...string) (*process, error) {
	address, err := spareAddress()
	if err != nil {
		return nil, err
	}
	args, err := c.arguments(b, address, m)
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(b.dir, c.name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	alive, end := context.WithCancel(ctx)
	cmd := b.command(alive, append(append([]string{c.program}, args...), extra...)...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // an early end shows as a refused connection
		end()
		close(exited)
	}()
	p := &process{address: address, pid: cmd.Process.Pid, origin: originHost, stop: func() { end(); <-exited }}
	if err := b.await(alive, p, m); err != nil {
		if alive.Err() != nil {
			err = errors.New("it ended")
		}
		p.stop()
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start: %w; it said: %s", c.name, err, sanitize.Text(string(said)))
	}
	return p, nil
}

func (b *bench) await(ctx context.Context, p *process, m mode) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	c, err := b.connect(ctx, p, originHost)
	for errors.Is(err, syscall.ECONNREFUSED) && ctx.Err() == nil {
		time.Sleep(pollStep)
		c, err = b.connect(ctx, p, originHost)
	}
	if err != nil {
		return err
	}
	defer c.Close()
	if got := b.modeOf(c.Conn); got != m {
		return fmt.Errorf("its mode is %s, not %s", got, m)
	}
	return c.fetch(1)
}

func spareAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// usage is what a process has used so far.
type usage struct {
	cpu time.Duration
	// resident and peak are in KiB.
	resident, peak float64
	descriptors    int
}

func usageOf(pid int) (usage, error) {
	// This is the clock that clock_getcpuclockid(3) returns. /proc counts only in steps of 10 ms.
	var cpu unix.Timespec
	clockErr := unix.ClockGettime(int32(^pid<<3|2), &cpu)
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	files, filesErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	kib := func(name string) float64 {
		value, _ := strconv.ParseFloat(strings.TrimSuffix(field(status, name), " kB"), 64)
		return value
	}
	return usage{time.Duration(cpu.Nano()), kib("VmRSS"), kib("VmHWM"), len(files)}, errors.Join(clockErr, statusErr, filesErr)
}

// A span is how long some work took, and a process's usage on either side of it.
type span struct {
	wall          time.Duration
	before, after usage
}

func (s span) cpu() time.Duration { return s.after.cpu - s.before.cpu }

func (p *process) during(work func() error) (s span, err error) {
	if s.before, err = usageOf(p.pid); err != nil {
		return s, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return s, err
	}
	s.wall = time.Since(start)
	s.after, err = usageOf(p.pid)
	return s, err
}

// field returns the value of the first "name: value" line in a file of /proc.
func field(file []byte, name string) string {
	for line := range strings.Lines(string(file)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func machine() string {
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	return fmt.Sprintf("%d × %s, linux/%s, %s", runtime.NumCPU(), cmp.Or(field(cpus, "model name"), "CPU"), runtime.GOARCH, runtime.Version())
}
