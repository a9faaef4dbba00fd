package serve

import (
	"net"
	"net/netip"

	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/proxy"
)

// ListenLink opens the UDP address of a gateway. Its error names the remedy.
func ListenLink(address netip.AddrPort) (*net.UDPConn, error) {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, listenError(err, address, "--link-listen")
	}
	return socket, nil
}

// serveLink returns the channel of the gateway's result, which is nil if there is no gateway.
func (s Service) serveLink(server *proxy.Server) <-chan error {
	if s.Link == nil {
		return nil
	}
	s.Log.Info("taking protected links; each client needs a copy of --link-key-file", zap.String("link", "quic://"+s.Link.LocalAddr().String()))
	served := make(chan error, 1)
	go func() { served <- server.ServeLink(s.Link) }()
	return served
}
