//go:build unix

package statefile

import (
	"fmt"
	"os"
	"syscall"
)

// CheckPrivate fails if another user could put a file into dir. A folder that does not exist yet will be made private.
func CheckPrivate(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return nil //nolint:nilerr // Using it tells what is wrong.
	}
	owner, mode := info.Sys().(*syscall.Stat_t), info.Mode().Perm()
	// Many systems give each user a group of the same number, and a umask that lets it write.
	ownGroup := owner.Gid == owner.Uid
	switch {
	case mode&0o002 != 0 || mode&0o020 != 0 && !ownGroup:
		return fmt.Errorf("%w %s; name a new folder inside it, or run chmod go-w on it", ErrShared, dir)
	case owner.Uid != 0 && int(owner.Uid) != os.Geteuid():
		return fmt.Errorf("%w %s, which is not yours", ErrShared, dir)
	}
	return nil
}
