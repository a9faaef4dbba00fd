package main

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/internal/app/run"
	"github.com/tlsmedic/tlsmedic/internal/config"
)

// typedLine returns this run's command line as the user gave it, since flags keep only what they made of it.
func typedLine(flags *pflag.FlagSet, command []string) run.Line {
	line := run.Line{Program: os.Args[0], Command: command}
	// These words have been parsed once without error.
	_ = flags.ParseAll(os.Args[slices.Index(os.Args, "run")+1:], func(flag *pflag.Flag, value string) error {
		line.Flags = append(line.Flags, run.Flag{Name: flag.Name, Value: value, Switch: flag.NoOptDefVal != ""})
		return nil
	})
	flags.Visit(func(flag *pflag.Flag) {
		if !slices.ContainsFunc(line.Flags, func(typed run.Flag) bool { return typed.Name == flag.Name }) {
			line.Flags = append(line.Flags, run.Flag{Name: flag.Name, Value: os.Getenv(config.VariableOf(flag.Name)), Inherited: true})
		}
	})
	return line
}
