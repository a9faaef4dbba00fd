package parent

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strconv"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// The codes of SOCKS4's reply. Any other says that the user was not accepted.
const (
	socks4Granted = 90
	socks4Failed  = 91
)

// connectSOCKS4 returns conn as a tunnel to target, or closes it.
func (p *Proxy) connectSOCKS4(ctx context.Context, conn net.Conn, target string) (net.Conn, error) {
	var reply [8]byte
	err := (&Conn{Conn: conn}).within(ctx, func() (err error) {
		if _, err = conn.Write(socks4Request(target, p.url.User.Username())); err == nil {
			_, err = io.ReadFull(conn, reply[:])
		}
		return err
	})
	if err == nil && reply[0] == 0 && reply[1] == socks4Granted {
		return conn, nil
	}
	conn.Close()
	switch {
	case err != nil:
		return nil, unreachable(ctx, "SOCKS4 handshake", err)
	case reply[0] != 0:
		return nil, &Error{Cause: inspect.CauseParentUnreachable, Detail: "the reply is not SOCKS4; check the proxy's scheme and port"}
	case reply[1] == socks4Failed:
		return nil, &Error{Cause: inspect.CauseParentRefused, Detail: "SOCKS: rejected or failed"}
	}
	return nil, &Error{Cause: inspect.CauseParentBadLogin, Detail: "SOCKS"}
}

// socks4Request asks for a connection. Whatever is no IPv4 address goes as a name, in the way of SOCKS4a.
func socks4Request(target, user string) []byte {
	const version, connect = 4, 1
	host, port, _ := net.SplitHostPort(target)
	number, _ := strconv.ParseUint(port, 10, 16)
	request := binary.BigEndian.AppendUint16([]byte{version, connect}, uint16(number))
	if address, _ := netip.ParseAddr(host); address.Is4() {
		return append(append(request, address.AsSlice()...), user+"\x00"...)
	}
	return append(append(request, 0, 0, 0, 1), user+"\x00"+host+"\x00"...)
}
