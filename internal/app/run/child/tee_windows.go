package child

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

func readerLeft(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_PIPE_NOT_CONNECTED)
}

// abandon waits for the bytes that are on their way out. A read of a pipe cannot
// be interrupted here, so the copy goes on until this process ends.
func (t *tee) abandon() {
	// The pipe holds less than one read, so the command's last bytes are in this write or the next.
	for range 2 {
		t.passing.Lock()
		t.passing.Unlock() //nolint:staticcheck // only waits
		time.Sleep(lingerTime / 10)
	}
}

var compareHandles = windows.NewLazySystemDLL("kernelbase.dll").NewProc("CompareObjectHandles")

// sameStream asks Windows about two pipes, which [os.SameFile] takes all for one.
func sameStream(a, b *os.File, aInfo, bInfo os.FileInfo) bool {
	if aInfo.Mode().IsRegular() {
		return os.SameFile(aInfo, bInfo)
	}
	if compareHandles.Find() != nil {
		return false
	}
	same, _, _ := compareHandles.Call(a.Fd(), b.Fd())
	return uint32(same) != 0
}

// A keeper has nothing to do here, where a write to a pipe with no reader fails, and ends no process.
type keeper struct{}

func newKeeper(_, _ *os.File) keeper { return keeper{} }
func (keeper) await(*os.File) error  { return nil }
func (keeper) dismiss()              {}
