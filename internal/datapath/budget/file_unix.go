//go:build unix

package budget

import (
	"os"

	"golang.org/x/sys/unix"
)

func createUnnamed() (*os.File, error) {
	f, err := os.CreateTemp("", "tlsmedic-spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func freeRoom(f *os.File) (uint64, error) {
	var fs unix.Statfs_t
	err := unix.Fstatfs(int(f.Fd()), &fs)
	return fs.Bavail * uint64(fs.Bsize), err
}
