package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// A value is a flag that is checked as it is read. The errors of parse never repeat what was typed.
type value struct {
	// kind is the word that help shows after the flag, and shown is its default.
	kind, shown string
	set         func(typed string) error
}

func (v value) Set(typed string) error {
	// After an unset shell variable, pflag takes the next flag, or the "--" before the command, for the value.
	if strings.HasPrefix(typed, "--") && !strings.HasPrefix(typed, "---") {
		return errors.New(`its value is missing, and the next word starts with "--"; give one, or leave the flag out`)
	}
	return v.set(typed)
}

func (v value) Type() string   { return v.kind }
func (v value) String() string { return v.shown }

// single returns a flag that stores what parse returns. A fallback that is not empty is parsed first.
func single[T any](into *T, kind, fallback string, parse func(string) (T, error)) pflag.Value {
	if fallback != "" {
		*into, _ = parse(fallback)
	}
	return value{kind: kind, shown: fallback, set: func(typed string) (err error) {
		*into, err = parse(strings.TrimSpace(typed))
		return err
	}}
}

// repeated returns a flag that adds what parse returns each time that it is given.
func repeated[S ~[]T, T any](into *S, kind string, parse func(string) (S, error)) pflag.Value {
	return value{kind: kind, set: func(typed string) error {
		more, err := parse(strings.TrimSpace(typed))
		*into = append(*into, more...)
		return err
	}}
}

// each makes a parser of lists, separated by commas or white space, from a parser of one entry.
func each[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(typed string) ([]T, error) {
		var all []T
		for entry := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
			one, err := parse(strings.Trim(entry, `"'`))
			if err != nil {
				return nil, err
			}
			all = append(all, one)
		}
		return all, nil
	}
}

func atLeast(least int) func(string) (int, error) {
	return func(typed string) (int, error) {
		n, err := strconv.Atoi(typed)
		if err != nil || n < least {
			return 0, fmt.Errorf("give a whole number, %d or more", least)
		}
		return n, nil
	}
}

func parseDuration(typed string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(typed, " ", "")))
	if err != nil || d < 0 {
		return 0, errors.New("give a time with its unit, such as 30s or 2m")
	}
	return d, nil
}

func parsePositiveDuration(typed string) (time.Duration, error) {
	d, err := parseDuration(typed)
	if err == nil && d == 0 {
		err = errors.New("give a time above zero, such as 30s")
	}
	return d, err
}

func addressOr(fallback string) func(string) (netip.AddrPort, error) {
	return func(typed string) (netip.AddrPort, error) {
		return serve.ParseAddress(typed, netip.MustParseAddrPort(fallback))
	}
}

func parseNetwork(typed string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(typed); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(typed)
	if err != nil {
		return netip.Prefix{}, errors.New("give addresses or networks, such as 10.1.0.4 or 10.0.0.0/8")
	}
	return network.Masked(), nil
}

func parseHost(typed string) (string, error) {
	host, _, err := hostname.Parse(typed)
	if err != nil {
		return "", fmt.Errorf("%w; give names such as tlsmedic.ci.svc", err)
	}
	return host, nil
}

// parsePath expands "~/", which no shell does after "=" or in a settings file.
func parsePath(typed string) (string, error) {
	if rest, ok := strings.CutPrefix(typed, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest), nil
		}
	}
	return typed, nil
}

// parsePaths cuts at commas, unless they belong to a file or folder that exists.
func parsePaths(typed string) ([]string, error) {
	entries := []string{typed}
	if !exists(typed) && (strings.Contains(filepath.Base(typed), ",") || !exists(filepath.Dir(typed))) {
		entries = strings.Split(typed, ",")
	}
	var paths []string
	for _, entry := range entries {
		if path, _ := parsePath(strings.TrimSpace(entry)); path != "" {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
