package main

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableOf returns the environment variable that stands in for a flag.
func variableOf(flag string) string {
	return "TLSMEDIC_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// flagsFromEnvironment sets each flag that the command line left out from its variable, unless that is empty.
func flagsFromEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := strings.TrimSpace(os.Getenv(variableOf(flag.Name)))
		// Install scripts use TLSMEDIC_VERSION for another purpose.
		if failure != nil || flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if on, ok := parseSwitch(value); ok && flag.Value.Type() == "bool" {
			value = strconv.FormatBool(on)
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failure = usageError("%s: %s", variableOf(flag.Name), valueProblem(flag, errors.Unwrap(err)))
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
	if near := nearest(typed, names); near != "" {
		return "did you mean --" + near + "?"
	}
	if len(owners) > 0 {
		return "it is a flag of these commands, and follows their name: " + strings.Join(owners, ", ")
	}
	return "see " + cmd.CommandPath() + " --help"
}

// nearest returns the name that typed is a start or a slip of, or "".
func nearest(typed string, names []string) string {
	// Cobra's spelling check knows only commands, and does not rank them.
	speller := new(cobra.Command)
	for _, name := range names {
		speller.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	for distance := range min(3, len(typed)-1) {
		speller.SuggestionsMinimumDistance = distance
		if near := speller.SuggestionsFor(typed); len(near) > 0 {
			return near[0]
		}
	}
	return ""
}
