package socket

import (
	"net"
	"syscall"
	"testing"
)

func TestServerIsToldOfSmallSegments(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, request := AskSmallSegments(t.Context())
	for _, small := range []bool{false, true} {
		dialer := Dialer(t.Context())
		if small {
			dialer = Dialer(ctx)
		}
		client, err := dialer.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		server, err := listener.AcceptTCP()
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		var size int
		socket, _ := server.SyscallConn()
		_ = socket.Control(func(fd uintptr) { size, err = syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG) })
		if err != nil || size <= SmallSegment != small || request.Granted() != small {
			t.Errorf("small %v: the server sends %d bytes, granted %v, %v", small, size, request.Granted(), err)
		}
	}
}
