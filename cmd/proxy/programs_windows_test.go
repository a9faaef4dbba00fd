package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
)

// The scripts use these programs of Unix, so here the test binary plays them.
func init() {
	programs["sh"] = shMain
	// Under its own name it would hide the scripts' built-in command. File names ignore case.
	programs["Env"] = envMain
	if name := filepath.Base(os.Args[0]); name == "env" || name == "env.exe" {
		os.Args[0] = "Env"
	}
	programs["true"] = func() {}
	programs["cat"] = func() { _, _ = io.Copy(os.Stdout, os.Stdin) }
	programs["ls"] = func() {
		entries, _ := os.ReadDir(os.Args[1])
		fmt.Println(entries)
	}
}

// shMain takes "-c SCRIPT".
func shMain() {
	// Running any command this way makes all children end with this process, as a daemon of a script must.
	child.Catch().Run(child.Command{Args: []string{"true"}, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	shell, _ := interp.New(interp.StdIO(os.Stdin, os.Stdout, os.Stderr))
	script, err := syntax.NewParser().Parse(strings.NewReader(os.Args[2]), "")
	if err == nil {
		err = shell.Run(context.Background(), script)
	}
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "sh:", err)
		os.Exit(2)
	}
}

// envMain takes "[NAME=value...] [COMMAND...]".
func envMain() {
	args, env := os.Args[1:], os.Environ()
	for len(args) > 0 && strings.Contains(args[0], "=") {
		args, env = args[1:], append(env, args[0])
	}
	if len(args) == 0 {
		printenvMain()
		return
	}
	os.Exit(child.Catch().Run(child.Command{Args: args, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).Code)
}
