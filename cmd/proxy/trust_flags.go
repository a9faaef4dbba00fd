package main

import (
	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
)

func registerAssumeTrusted(flags *pflag.FlagSet, into *provision.Settings) {
	flags.BoolVar(&into.AssumeTrusted, "assume-trusted", false, "on Windows and macOS, intercept every client though the system lacks the CA")
}

func registerTrustCA(flags *pflag.FlagSet, into *provision.Settings) {
	flags.BoolVar(&into.TrustCA, "trust-ca", false, "put this run's CA into the system's trust store until the command ends")
}
