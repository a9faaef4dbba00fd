package lab

import (
	"os"
	"runtime"
)

// UnderWine reports whether this is a Windows program that Wine runs. Wine turns
// a reset that comes before a read into an orderly end, so tests of resets cannot pass there.
func UnderWine() bool { return runtime.GOOS == "windows" && os.Getenv("WINELOADER") != "" }
