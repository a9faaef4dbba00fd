package app

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

// HostsFile is the memory's name in the state folder.
const HostsFile = "hosts.json"

const fileVersion = 1

type stored struct {
	Version int           `json:"version"`
	Hosts   []storedEntry `json:"hosts"`
}

type storedEntry struct {
	inspect.Target
	Reason reason    `json:"reason"`
	Until  time.Time `json:"until"`
}

// load returns what dir holds. A file that is missing or damaged holds nothing, since all of it can be learned again.
func load(dir string) (entries, error) {
	var file stored
	err := statefile.Load(filepath.Join(dir, HostsFile), fileVersion, &file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statefile.ErrDamaged) {
		return entries{}, nil
	}
	all := make(entries, len(file.Hosts))
	for _, entry := range file.Hosts {
		all[key{entry.Target, entry.Reason}] = entry.Until
	}
	return all, err
}

// update applies changes to what dir holds, under a lock that other processes respect, and returns the result.
func update(dir string, changes entries, now time.Time) (entries, error) {
	unlock, err := statefile.Lock(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	all, err := load(dir)
	if err != nil {
		return nil, err
	}
	maps.Copy(all, changes)

	file := stored{Version: fileVersion, Hosts: []storedEntry{}}
	for k, until := range all {
		if until.After(now) {
			file.Hosts = append(file.Hosts, storedEntry{k.target, k.reason, until.UTC().Truncate(time.Second)})
		}
	}
	slices.SortFunc(file.Hosts, func(a, b storedEntry) int { return b.Until.Compare(a.Until) })
	file.Hosts = file.Hosts[:min(len(file.Hosts), entryLimit)]
	if err := statefile.Save(filepath.Join(dir, HostsFile), file); err != nil {
		return nil, fmt.Errorf("writing %s: %w", HostsFile, err)
	}
	return all, nil
}

// AnyOnRecord reports whether dir holds a host whose damage is proven.
func AnyOnRecord(dir string) bool {
	all, _ := load(dir)
	for k, until := range all {
		if k.reason == damaged && time.Now().Before(until) {
			return true
		}
	}
	return false
}
