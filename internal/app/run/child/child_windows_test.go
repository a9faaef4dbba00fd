package child

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

// roleVariable lets the test binary play other programs.
const roleVariable = "CHILD_TEST_ROLE"

func TestMain(m *testing.M) {
	playing := func(role string) []string { return append(os.Environ(), roleVariable+"="+role) }
	switch os.Getenv(roleVariable) {
	case "echo":
		_ = json.NewEncoder(os.Stdout).Encode(os.Args[1:])
		os.Exit(7)
	case "wrapper":
		os.Exit(Catch().Run(Command{Args: os.Args[:1], Env: playing("parent"), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).Code)
	case "prefix":
		command := os.Args[slices.Index(os.Args, "--")+1:]
		os.Exit(Catch().Run(Command{Args: command, Env: playing("echo"), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).Code)
	case "parent":
		daemon := exec.Command(os.Args[0])
		daemon.Env, daemon.Stdout = playing("daemon"), os.Stdout
		daemon.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_BREAKAWAY_FROM_JOB} // As Git Bash does.
		fmt.Println("started:", daemon.Start() == nil)
	case "chatter":
		for {
			if _, err := fmt.Fprintln(os.Stderr, "still here"); err != nil {
				os.Exit(9)
			}
		}
	case "daemon":
		time.Sleep(30 * time.Second)
		fmt.Println("outlived the run")
	default:
		m.Run()
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t *testing.T, args ...string) (Result, []byte) {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	signals := Catch()
	defer signals.Release()
	env := append(os.Environ(), roleVariable+"=echo", "SELF="+os.Args[0])
	result := signals.Run(Command{Args: args, Env: env, Stdin: os.Stdin, Stdout: out, Stderr: out, Watch: io.Discard})
	printed, _ := os.ReadFile(out.Name())
	return result, printed
}

func TestArgumentsPassThroughABatchFileWhole(t *testing.T) {
	// This is the shape of az.cmd and npm.cmd.
	script := write(t, filepath.Join(t.TempDir(), "my tools", "tool.cmd"), "@\"%SELF%\" %*\r\n")
	for _, args := range [][]string{
		{"https://x.test/?a=1&b=2", "next"},
		{"a b", "", `C:\my dir\`, "x|y", "<z>", "(p)", "é"},
		{"!PATH!"},
		{`{"a": "b c"}`, "k=v;w"},
	} {
		result, printed := run(t, append([]string{script}, args...)...)
		var got []string
		if err := json.Unmarshal(printed, &got); err != nil || !slices.Equal(got, args) || result.Code != 7 {
			t.Errorf("%q arrived as %s: %+v", args, printed, result)
		}
	}
}

func TestCmdGetsItsLineAsTyped(t *testing.T) {
	const url = "https://x.test/?a=1&b=2"
	t.Chdir(filepath.Dir(write(t, filepath.Join(t.TempDir(), "tool.cmd"), "@\""+os.Args[0]+"\" %*\r\n")))
	for _, typed := range []string{`cmd /c .\tool "` + url + `" next`, `cmd /s /c ".\tool "` + url + `" next"`} {
		prefix := exec.Command(os.Args[0])
		prefix.Env = append(os.Environ(), roleVariable+"=prefix")
		prefix.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"my prefix" --label "a=b c"  -- ` + typed}
		printed, _ := prefix.CombinedOutput()
		var got []string
		if err := json.Unmarshal(printed, &got); err != nil || !slices.Equal(got, []string{url, "next"}) {
			t.Errorf("%s arrived as %s", typed, printed)
		}
	}
}

func TestFailuresSpeakOfWindows(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "deploy.ps1", "exit 0")
	write(t, "local.cmd", "@exit 0")
	write(t, "job.py", "print()")
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{`.\deploy.ps1`}, 126, "powershell -File"},
		{[]string{"deploy.ps1"}, 126, "powershell -File"},
		{[]string{"local"}, 126, `put .\ before`},
		{[]string{`.\local`, `"a&b"`}, 126, "batch file"},
		{[]string{`.\job.py`}, 126, "interpreter"},
		{[]string{`C:\Program Files\None\none.exe`}, 127, "no such file"},
		{[]string{`My Tools\none.exe`}, 127, "no such file"},
		{[]string{"none --token SECRET"}, 127, "cmd /c"},
		{[]string{"TOKEN=SECRET", "make"}, 127, "set TOKEN=…"},
	} {
		result, _ := run(t, c.args...)
		message := fmt.Sprint(result.Err)
		if result.Code != c.code || !strings.Contains(message, c.says) || strings.Contains(message, "%") || strings.Contains(message, "SECRET") {
			t.Errorf("%q: %+v", c.args, result)
		}
	}
}

func TestTheCommandsProcessesEndWithTheRun(t *testing.T) {
	wrapper := exec.Command(os.Args[0])
	wrapper.Env = append(os.Environ(), roleVariable+"=wrapper")
	// The pipe ends only when the daemon has.
	if printed, err := wrapper.Output(); err != nil || string(printed) != "started: true\n" {
		t.Errorf("%s: %v", printed, err)
	}
}

func TestPathOutranksANamesakeInTheCurrentFolder(t *testing.T) {
	tools := t.TempDir()
	write(t, filepath.Join(tools, "make.cmd"), "@exit 5")
	t.Setenv("PATH", tools)
	t.Chdir(t.TempDir())
	write(t, "make.bat", "@exit 6")
	if result, _ := run(t, "make"); result.Code != 5 {
		t.Errorf("%+v", result)
	}
}

func TestCommandLearnsThatStderrIsClosed(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	signals := Catch()
	defer signals.Release()
	env := append(os.Environ(), roleVariable+"=chatter")
	if result := signals.Run(Command{Args: os.Args[:1], Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: writer, Watch: io.Discard}); result.Code != 9 {
		t.Errorf("%+v", result)
	}
}
