package main

import (
	"net"
	"net/netip"

	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/datapath/link"
)

// linkKeyFile is the path of the file that both ends of a protected link share.
type linkKeyFile string

// open checks the file, and returns the way to read it. User names the flag that needs it.
func (f linkKeyFile) open(user string) (func() ([]byte, error), error) {
	if f == "" {
		return nil, usageError("%s needs --link-key-file: the gateway makes that file, and each client gets a copy", user)
	}
	keys := &link.Keyring{Read: link.KeyFile(string(f))}
	if err := keys.Check(); err != nil {
		return nil, f.problem(err)
	}
	return keys.Read, nil
}

// problem hides the path if that is a key, given in place of its file.
func (f linkKeyFile) problem(err error) error {
	typed := link.Keyring{Read: func() ([]byte, error) { return []byte(f), nil }}
	if typed.Check() == nil {
		return usageError("--link-key-file was given a key; put that in a file, and give its path")
	}
	return usageError("--link-key-file %s: %w; it must be a copy of the file that the gateway made", shownPath(string(f)), err)
}

func parseLinkListen(typed string) (netip.AddrPort, error) {
	if typed == "" {
		return netip.AddrPort{}, nil
	}
	return addressOr(serve.DefaultListen)(typed)
}

// openGateway makes "serve" the far end of protected links. It makes the key file if there is none,
// gives u its keys, and returns the socket. That is nil if there is no gateway.
func openGateway(address netip.AddrPort, keyFile linkKeyFile, u *upstream) (socket *net.UDPConn, err error) {
	if !address.IsValid() {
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
	return serve.ListenLink(address)
}
