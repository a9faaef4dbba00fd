package main

import (
	"net"
	"net/netip"

	"github.com/spf13/pflag"

	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
)

// gatewayFlags make "serve" the far end of protected links.
type gatewayFlags struct{ listen netip.AddrPort }

func (f *gatewayFlags) register(flags *pflag.FlagSet) {
	flags.Var(single(&f.listen, "ADDR", "", parseLinkListen), "link-listen", "be a gateway: take protected links on this UDP address")
}

func parseLinkListen(typed string) (netip.AddrPort, error) {
	if typed == "" {
		return netip.AddrPort{}, nil
	}
	return addressOr(serve.DefaultListen)(typed)
}

// open makes the key file if there is none, gives u its keys, and returns the socket. That is nil if there is no gateway.
func (f *gatewayFlags) open(keyFile linkKeyFile, u *upstream) (socket *net.UDPConn, err error) {
	if !f.listen.IsValid() {
		return nil, nil
	}
	if keyFile != "" {
		if _, err := link.CreateKeyFile(string(keyFile)); err != nil {
			return nil, usageError("--link-key-file %s cannot be made: %w; give a path that you can write to", shownPath(string(keyFile)), err)
		}
	}
	if u.config.LinkKeys, err = keyFile.open("--link-listen"); err != nil {
		return nil, err
	}
	return serve.ListenLink(f.listen)
}
