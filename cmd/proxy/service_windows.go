package main

import (
	"bufio"
	"context"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

const (
	// serviceName is the source of the events. The service itself may have any name.
	serviceName = "tlsmedic"
	// stopHint is what the service manager is told that a drain may take.
	stopHint = 35 * time.Second
	// eventID is the one that every line of the log has.
	eventID = 1
)

// supervised executes a command line, as a service if the service manager started it.
func supervised(args []string, execute func(context.Context, []string) int) int {
	if len(args) == 0 || args[0] != "serve" || !startedByServiceManager() {
		return execute(context.Background(), args)
	}
	err := svc.Run(serviceName, service(func(ctx context.Context) int {
		defer stderrToEventLog()()
		return execute(ctx, args)
	}))
	if err != nil {
		return codeFailure
	}
	return 0
}

// startedByServiceManager is svc.IsWindowsService without its demand for session 0, which Wine does not have.
func startedByServiceManager() bool {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return false
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // it was only read
	parent := uint32(os.Getppid())
	process := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &process); err == nil; err = windows.Process32Next(snapshot, &process) {
		if process.ProcessID == parent {
			return strings.EqualFold(windows.UTF16ToString(process.ExeFile[:]), "services.exe")
		}
	}
	return false
}

// A service runs until its context ends, and returns an exit code.
type service func(context.Context) int

// Execute implements [svc.Handler].
func (s service) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (ownCode bool, code uint32) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ended := make(chan int, 1)
	go func() { ended <- s(ctx) }()
	status <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	for {
		select {
		case code := <-ended:
			return code != 0, uint32(code)
		case request := <-requests:
			switch request.Cmd {
			case svc.Interrogate:
				status <- request.CurrentStatus
			case svc.Stop, svc.Shutdown:
				status <- svc.Status{State: svc.StopPending, WaitHint: uint32(stopHint.Milliseconds())}
				stop()
			}
		}
	}
}

// stderrToEventLog gives a service, which has no stderr, the Application log in its place.
func stderrToEventLog() (flush func()) {
	// Without a registered source, Event Viewer puts a complaint before each line. It takes an administrator, once.
	_ = eventlog.InstallAsEventCreate(serviceName, eventlog.Error|eventlog.Warning|eventlog.Info)
	events, err := eventlog.Open(serviceName)
	if err != nil {
		return func() {}
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return func() { events.Close() }
	}
	os.Stderr = writer
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer reader.Close()
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			_ = reporterOf(events, lines.Text())(eventID, lines.Text()) // There is nowhere left to report to.
		}
	}()
	return func() {
		writer.Close()
		<-copied
		events.Close()
	}
}

// reporterOf picks an event's level. A line that is not the log's own says why serve could not start.
func reporterOf(events *eventlog.Log, line string) func(id uint32, message string) error {
	switch {
	case strings.Contains(line, `"level":"error"`), strings.HasPrefix(line, "tlsmedic:"):
		return events.Error
	case strings.Contains(line, `"level":"warn"`):
		return events.Warning
	}
	return events.Info
}
