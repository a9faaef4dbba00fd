package child

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The words that run a command line in a shell, and that set a variable for a command.
const (
	throughShell = `cmd /c "…"`
	withVariable = `cmd /c "set %s=…&& COMMAND"`
)

func start(args []string, prepare func(*exec.Cmd)) (*exec.Cmd, error) {
	path, err := find(args[0])
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: args, SysProcAttr: &syscall.SysProcAttr{CmdLine: asTyped(args)}}
	prepare(cmd)
	if ending := strings.ToLower(filepath.Ext(path)); ending == ".cmd" || ending == ".bat" {
		if err := throughCmd(cmd); err != nil {
			return nil, err
		}
	}
	jobOfThisProcess()
	err = cmd.Start()
	// The system's words for these have an unfilled "%1" in them.
	if errors.Is(err, windows.ERROR_BAD_EXE_FORMAT) || errors.Is(err, windows.ERROR_EXE_MACHINE_TYPE_MISMATCH) {
		return nil, refusal("it is not a program for this Windows; if it is a script, name its interpreter first, as in: run -- python SCRIPT")
	}
	return cmd, err
}

// asTyped returns the part of this process's command line that args were read from, or "" if they were not.
// Each Windows program splits its line itself, and some, such as cmd.exe and msiexec, need its quotes where they were.
func asTyped(args []string) string {
	own := len(os.Args) - len(args)
	if own < 1 || !slices.Equal(os.Args[own:], args) {
		return ""
	}
	line := windows.UTF16PtrToString(windows.GetCommandLine())
	for i, c := range line {
		if c != ' ' && c != '\t' {
			continue
		}
		if words, _ := windows.DecomposeCommandLine(line[:i]); len(words) == own && slices.Equal(words[1:], os.Args[1:own]) {
			return strings.TrimLeft(line[i:], " \t")
		}
	}
	return ""
}

// find returns the absolute path of a program. Like PowerShell, it does not search the current folder.
func find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if errors.Is(err, exec.ErrDot) { // A namesake in the current folder hides what is on PATH.
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if found, missing := exec.LookPath(filepath.Join(dir, program)); filepath.IsAbs(dir) && missing == nil {
				path, err = found, nil
				break
			}
		}
	}
	switch {
	case strings.EqualFold(filepath.Ext(cmp.Or(path, program)), ".ps1"):
		return "", refusal("it is a PowerShell script; use: run -- powershell -File SCRIPT")
	case errors.Is(err, exec.ErrDot):
		return "", refusal(`it is in the current folder, and not on PATH; put .\ before its name`)
	case err != nil:
		return "", err
	}
	// This also drops the trailing dots and spaces that would hide a batch file's ending.
	return filepath.Abs(path)
}

// throughCmd starts cmd.exe itself. Windows would do so with a command line in which "&" starts another command.
func throughCmd(cmd *exec.Cmd) error {
	line, err := batchCommandLine(cmd.Path, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	cmd.Path, cmd.SysProcAttr = filepath.Join(system, "cmd.exe"), &syscall.SysProcAttr{CmdLine: line}
	return nil
}

// jobOfThisProcess joins a job that ends all its processes when its one handle closes, as it does
// if this process is killed. Children are born into it, so none can slip out. If Windows refuses, the command runs all the same.
var jobOfThisProcess = sync.OnceValue(func() windows.Handle {
	job := joinJob(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
	// A process that asks to leave its job, as all that Git Bash starts do, would fail to start. So it gets an inner one to leave.
	joinJob(windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
	return job
})

// SpareSurvivors lets the command, and what it has left in the background, outlive this process.
func SpareSurvivors() { limitJob(jobOfThisProcess(), 0) }

func joinJob(flags uint32) windows.Handle {
	job, _ := windows.CreateJobObject(nil, nil)
	limitJob(job, flags)
	_ = windows.AssignProcessToJobObject(job, windows.CurrentProcess())
	return job
}

func limitJob(job windows.Handle, flags uint32) {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	_, _ = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
}

// DieOf has nothing to do: here the exit code tells of Ctrl-C.
func DieOf(os.Signal) {}

func exitCode(state *os.ProcessState) (code int, signalled bool) {
	return state.ExitCode(), windows.NTStatus(state.ExitCode()) == windows.STATUS_CONTROL_C_EXIT
}

// caughtSignals are Ctrl-C, Ctrl-Break and the closing of the console.
func caughtSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

func asksToStop(os.Signal) bool { return true }

func number(sig os.Signal) int {
	n, _ := sig.(syscall.Signal)
	return int(n)
}

// A signaller has nothing to do: Windows sends console events to every process on the console.
type signaller struct{}

func newSignaller(time.Duration) *signaller { return new(signaller) }

func (*signaller) pass(os.Signal, *os.Process, <-chan struct{}) {}

func (*signaller) close() {}
