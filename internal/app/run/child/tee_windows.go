package child

import "time"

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
