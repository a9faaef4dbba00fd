// Command proxy is tlsmedic: a local HTTPS proxy that records every TLS
// handshake, names what went wrong, and heals what is safe to heal.
package main

import (
	"io"
	"log"
	"os"

	"github.com/tlsmedic/tlsmedic/internal/app"
)

func main() {
	// Libraries write to the default logger, and net/http quotes a peer's bytes there, tokens and all.
	log.SetOutput(io.Discard)
	app.Tune()
	os.Exit(supervised(os.Args[1:], execute))
}
