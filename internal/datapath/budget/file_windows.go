package budget

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createUnnamed has to name the file. Windows deletes it with its last handle.
func createUnnamed() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "tlsmedic-spool-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

func freeRoom(f *os.File) (free uint64, err error) {
	folder, err := windows.UTF16PtrFromString(filepath.Dir(f.Name()))
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(folder, &free, nil, nil)
	}
	return free, err
}
