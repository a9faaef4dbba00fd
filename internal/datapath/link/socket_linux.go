package link

import (
	"encoding/binary"
	"net"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// A coalescingSocket has the kernel deliver a burst of packets as one (UDP_GRO).
// quic-go sends them that way, but would take them apart in the kernel, at a quarter of the link's cost.
type coalescingSocket struct {
	patientSocket
	buffer  [64 << 10]byte
	control [128]byte

	// burst is what is left of the last read: packets of size bytes from one sender, but for a shorter last one.
	burst       []byte
	size        int
	from        *net.UDPAddr
	controlSize int
}

// wrap needs no fallback: a kernel without the option gives bursts of one packet.
func wrap(socket *net.UDPConn) net.PacketConn {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) })
	}
	return &coalescingSocket{patientSocket: patientSocket{socket}}
}

// ReadBatch is what quic-go reads with, if a socket has it.
func (s *coalescingSocket) ReadBatch(messages []ipv4.Message, _ int) (n int, err error) {
	for len(s.burst) == 0 {
		if err := s.readBurst(); err != nil {
			return 0, err
		}
	}
	for ; n < len(messages) && len(s.burst) > 0; n++ {
		m, size := &messages[n], min(s.size, len(s.burst))
		m.N, m.NN, m.Addr = copy(m.Buffers[0], s.burst[:size]), copy(m.OOB, s.control[:s.controlSize]), s.from
		s.burst = s.burst[size:]
	}
	return n, nil
}

func (s *coalescingSocket) readBurst() error {
	n, controlSize, _, from, err := s.ReadMsgUDP(s.buffer[:], s.control[:])
	if err != nil {
		return err
	}
	s.burst, s.size, s.from, s.controlSize = s.buffer[:n], n, from, controlSize
	for rest := s.control[:controlSize]; len(rest) > 0 && err == nil; {
		var (
			header unix.Cmsghdr
			data   []byte
		)
		header, data, rest, err = unix.ParseOneSocketControlMessage(rest)
		if header.Level == unix.SOL_UDP && header.Type == unix.UDP_GRO && len(data) >= 4 {
			s.size = max(1, int(binary.NativeEndian.Uint32(data)))
		}
	}
	return nil
}
