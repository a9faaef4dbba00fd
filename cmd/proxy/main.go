// Command proxy is tlsmedic: a local HTTPS proxy that records every TLS
// handshake, names what went wrong, and heals what is safe to heal.
package main

import (
	"os"

	"github.com/tlsmedic/tlsmedic/internal/app/tuning"
)

func main() {
	tuning.Start()
	os.Exit(execute(os.Args[1:]))
}
