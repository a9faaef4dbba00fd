package environ

import (
	"crypto/rand"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

// This file lets a running serve be found from its state folder.

const (
	// filePrefix starts the name of each daemon's file, which it claims while it runs.
	filePrefix  = "serve-"
	fileVersion = 1
)

// A Daemon is a running serve.
type Daemon struct {
	// Proxy is the address of its proxy listener, and Admin that of its admin listener, if it has one.
	Proxy   netip.AddrPort `json:"proxy"`
	Admin   netip.AddrPort `json:"admin,omitzero"`
	Started time.Time      `json:"started"`
	// AssumeTrusted says that it was given --assume-trusted.
	AssumeTrusted bool `json:"assume_trusted,omitempty"`
	// Decrypts is empty if the daemon does not say.
	Decrypts Decrypts `json:"decrypts,omitempty"`
	Way      Way      `json:"way,omitzero"`
}

// Decrypts says what a daemon was given to intercept.
type Decrypts string

// The values of [Decrypts].
const (
	DecryptsNothing Decrypts = "nothing"
	DecryptsAuto    Decrypts = "auto"
	DecryptsHosts   Decrypts = "hosts"
)

// A Way says how a proxy reaches hosts.
type Way struct {
	// Unset says that it has no parent, and was not told to go direct.
	Unset bool `json:"unset,omitempty"`
	// ByFlag says that a flag changes the way, and BySystem that the system's settings do.
	ByFlag   bool `json:"by_flag,omitempty"`
	BySystem bool `json:"by_system,omitempty"`
}

type stored struct {
	Version int `json:"version"`
	Daemon
}

// Announce records d in dir, until withdraw is called or the process dies. Withdraw is never nil.
func Announce(dir string, d Daemon) (withdraw func(), err error) {
	unlock, err := statefile.Lock(dir)
	if err != nil {
		return func() {}, err
	}
	defer unlock()
	for _, path := range files(dir) {
		if !statefile.Claimed(path) {
			_ = statefile.Remove(path) // Its daemon was killed, and FindDaemon passes over it.
		}
	}
	path := filepath.Join(dir, filePrefix+rand.Text()[:8]+".json")
	release := statefile.Claim(path)
	withdraw = func() {
		release()
		_ = statefile.Remove(path)
	}
	return withdraw, statefile.Save(path, stored{fileVersion, d})
}

// FindDaemon returns the daemons that are running on dir, oldest first.
func FindDaemon(dir string) []Daemon {
	var running []Daemon
	for _, path := range files(dir) {
		var file stored
		if statefile.Claimed(path) && statefile.Load(path, fileVersion, &file) == nil && file.Proxy.IsValid() {
			running = append(running, file.Daemon)
		}
	}
	slices.SortFunc(running, func(a, b Daemon) int { return a.Started.Compare(b.Started) })
	return running
}

func files(dir string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filePrefix) && strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
