//go:build !linux

package link

import "net"

func wrap(socket *net.UDPConn) net.PacketConn { return patientSocket{socket} }
