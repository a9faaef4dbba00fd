package main

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// flagsFromEnvironment sets each flag that the command line left out from its variable, unless that is empty.
func flagsFromEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := strings.TrimSpace(os.Getenv(config.VariableOf(flag.Name)))
		// Install scripts use TLSMEDIC_VERSION for another purpose.
		if failure != nil || flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if on, ok := parseSwitch(value); ok && flag.Value.Type() == "bool" {
			value = strconv.FormatBool(on)
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failure = usageError("%s: %s", config.VariableOf(flag.Name), valueProblem(flag, errors.Unwrap(err)))
		}
	})
	return failure
}

func parseSwitch(value string) (on, ok bool) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "1", "true", "yes", "on":
		return true, true
	case "", "0", "false", "no", "off":
		return false, true
	}
	return false, false
}

// flagError rewrites pflag's errors, which repeat what was typed and name no remedy.
func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return usageError("--%s: %s", invalid.GetFlag().Name, valueProblem(invalid.GetFlag(), invalid.Unwrap()))
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usageError("--%s needs a value; see %s --help", bare.GetFlag().Name, cmd.CommandPath())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError("a flag is malformed; write it like --name value, and see %s --help", cmd.CommandPath())
	}
	name, dashes := unknown.GetSpecifiedName(), "--"
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		name, _, _ = strings.Cut(letters, "=")
		dashes = "-"
	}
	return usageError("unknown flag%s; %s", quoteIfPlain(dashes+name), flagRemedy(cmd, name))
}

// valueProblem hides the errors of pflag's own types, which quote the value.
func valueProblem(flag *pflag.Flag, err error) string {
	switch flag.Value.Type() {
	case "bool":
		return "give true or false"
	case "int":
		return "give a whole number"
	}
	return err.Error()
}

func flagRemedy(cmd *cobra.Command, typed string) string {
	var names, owners []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	for _, other := range cmd.Root().Commands() {
		if other != cmd && other.Flags().Lookup(typed) != nil {
			owners = append(owners, other.Name())
		}
	}
	if near := config.Nearest(typed, names); near != "" {
		return "did you mean --" + near + "?"
	}
	if len(owners) > 0 {
		return "it is a flag of these commands, and follows their name: " + strings.Join(owners, ", ")
	}
	return "see " + cmd.CommandPath() + " --help"
}

// strayVariables returns a warning for each TLSMEDIC_ variable that no command reads.
func strayVariables(root *cobra.Command) (warnings []string) {
	var flags []string
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
	}
	for _, stray := range config.Strays(os.Environ(), flags, runtime.GOOS == "windows") {
		remedy := "each flag has a variable, as --state-dir has TLSMEDIC_STATE_DIR"
		if stray.Nearest != "" {
			remedy = "did you mean " + stray.Nearest + "?"
		}
		warnings = append(warnings, sanitize.Text(stray.Name)+" has no effect; "+remedy)
	}
	return warnings
}

func warnOfStrayVariables(w io.Writer, cmd *cobra.Command) {
	for _, warning := range strayVariables(cmd.Root()) {
		say(w, warning)
	}
}
