//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "bench: reads the cost of a process from /proc, and so runs only on Linux")
	os.Exit(1)
}
