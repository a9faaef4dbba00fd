package main

import (
	"os"

	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// keyLogFlag is --key-log-file. SSLKEYLOGFILE never stands in for it: that is
// often set for a browser and forgotten, and the keys give every secret away.
type keyLogFlag struct{ path string }

func (f *keyLogFlag) register(flags *pflag.FlagSet) {
	flags.Var(single(&f.path, "FILE", "", parsePath), "key-log-file", "append the keys of tlsmedic's own TLS sessions, for Wireshark")
}

// open points config at the file, if the flag names one. The caller calls closeFile when the proxy has stopped.
func (f *keyLogFlag) open(config *proxy.Config) (closeFile func(), err error) {
	if f.path == "" {
		return func() {}, nil
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, usageError("--key-log-file %s: %w; name a file that you can write to", shownPath(f.path), textfile.Cause(err))
	}
	config.KeyLog = bestEffort{file}
	return func() { file.Close() }, nil
}

// bestEffort hides a failed write, as to a full disk, for which crypto/tls would fail the handshake.
type bestEffort struct{ file *os.File }

func (b bestEffort) Write(line []byte) (int, error) {
	_, _ = b.file.Write(line)
	return len(line), nil
}
