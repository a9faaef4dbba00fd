package main

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/pflag"
)

func registerStateDir(flags *pflag.FlagSet, into *string) {
	flags.Var(single(into, "DIR", "", parsePath), "state-dir", "the folder of the CA, history and fingerprint key (default: the user's)")
}

// stateDir returns the absolute path of the state folder, which need not exist.
func stateDir(flag string) string {
	if flag == "" {
		flag = defaultStateDir(runtime.GOOS, os.Getenv)
	}
	if absolute, err := filepath.Abs(flag); err == nil {
		return absolute
	}
	return flag
}

// defaultStateDir never falls back to a shared temporary folder, where another user could plant a CA.
func defaultStateDir(goos string, getenv func(string) string) string {
	const name = "tlsmedic"
	switch home := getenv("HOME"); {
	case filepath.IsAbs(getenv("XDG_STATE_HOME")):
		return filepath.Join(getenv("XDG_STATE_HOME"), name)
	case goos == "windows" && getenv("LOCALAPPDATA") != "":
		return filepath.Join(getenv("LOCALAPPDATA"), name)
	case home == "":
		return filepath.Join("/var/lib", name)
	case goos == "darwin":
		return filepath.Join(home, "Library", "Application Support", name)
	default:
		return filepath.Join(home, ".local", "state", name)
	}
}
