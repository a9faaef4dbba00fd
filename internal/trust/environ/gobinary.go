package environ

import (
	"debug/buildinfo"
	"go/version"
	"os/exec"
	"strings"
)

// IgnoresBundle returns the Go version of a program that, on this system, would
// trust no CA that the environment names. For any other program it returns "".
func IgnoresBundle(program string) string {
	if !platformVerifies {
		return ""
	}
	return oldGo(program)
}

func oldGo(program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		return ""
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	built, _, _ := strings.Cut(info.GoVersion, " ")
	if version.IsValid(built) && version.Compare(version.Lang(built), "go1.27") < 0 {
		return built
	}
	return ""
}
