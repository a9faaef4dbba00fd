//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// Both ends of WireGuard are in one network namespace. Sockets are bound to their end's device, or the kernel would take loopback.
const clientDevice, serverDevice = "wg-client", "wg-server"

var wireGuardClient, wireGuardServer = netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("198.51.100.2")

// startWireGuard joins the two devices across a damaged path. The caller must call stop, even after an error.
func (b *bench) startWireGuard(ctx context.Context, program string) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop = func() { cancel(); running.Wait() }
	// Its control sockets have a fixed place, which this mount namespace keeps apart from the machine's.
	if err := unix.Mount("tmpfs", "/var/run", "tmpfs", 0, ""); err != nil {
		return stop, err
	}
	for _, name := range []string{clientDevice, serverDevice} {
		running.Go(func() { _ = b.command(ctx, program, "-f", name).Run() }) // An early end shows as a missing socket.
	}
	clientKey, _ := ecdh.X25519().GenerateKey(rand.Reader) // The system's randomness does not fail.
	serverKey, _ := ecdh.X25519().GenerateKey(rand.Reader)
	server := spareUDPAddress()
	const settings = "private_key=%x\nlisten_port=%d\npublic_key=%x\nallowed_ip=0.0.0.0/0\n"
	return stop, errors.Join(
		setWireGuard(serverDevice, fmt.Sprintf(settings, serverKey.Bytes(), server.Port, clientKey.PublicKey().Bytes())),
		setWireGuard(clientDevice, fmt.Sprintf(settings+"endpoint=%s\n", clientKey.Bytes(), 0, serverKey.PublicKey().Bytes(), b.damagedPath(server))),
		os.WriteFile("/proc/sys/net/ipv4/conf/all/accept_local", []byte("1"), 0),
		bringUp(serverDevice, wireGuardServer, wireGuardClient),
		bringUp(clientDevice, wireGuardClient, wireGuardServer))
}

// setWireGuard waits for a device's control socket, and sends it settings as "wg set" does.
func setWireGuard(device, settings string) error {
	path := "/var/run/wireguard/" + device + ".sock"
	conn, err := net.Dial("unix", path)
	for limit := time.Now().Add(startLimit); err != nil && time.Now().Before(limit); conn, err = net.Dial("unix", path) {
		time.Sleep(pollStep)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "set=1\n%s\n", settings)
	if answer, _ := bufio.NewReader(conn).ReadString('\n'); answer != "errno=0\n" {
		return fmt.Errorf("%s answered its settings with %q", device, answer)
	}
	return nil
}

// serveOverWireGuard starts an origin whose TCP has that congestion control, and returns the way to it.
func (b *bench) serveOverWireGuard(ctx context.Context, algorithm string) (connect func(context.Context) (*client, error), err error) {
	through := func(device string) func(_, _ string, raw syscall.RawConn) error {
		return func(_, _ string, raw syscall.RawConn) (err error) {
			_ = raw.Control(func(fd uintptr) { // It fails only for a closed socket.
				err = errors.Join(unix.BindToDevice(int(fd), device), unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, algorithm))
			})
			return err
		}
	}
	config := net.ListenConfig{Control: through(serverDevice)}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp", netip.AddrPortFrom(wireGuardServer, 0).String())
	if err != nil {
		return nil, err
	}
	b.lab.ServeOn(listener, &lab.Origin{Certificate: b.lab.Root.Issue(linkHost), Handler: sized()})
	return func(ctx context.Context) (*client, error) {
		conn, err := (&net.Dialer{Control: through(clientDevice), Timeout: connectLimit}).DialContext(ctx, "tcp", listener.Addr().String())
		if err != nil {
			return nil, err
		}
		return b.handshake(ctx, conn, linkHost)
	}, nil
}
