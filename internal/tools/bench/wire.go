//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The distant link is a TUN device in a network namespace that has no other way out. A packet
// for farAddress comes back as one from there, late and in its turn, so real TCP runs over it.

const (
	roundTrip     = 50 * time.Millisecond
	bitsPerSecond = 100e6
	// queueTime is the router's buffer in each direction. A packet that would wait longer is dropped.
	queueTime = roundTrip
	// namespaceVariable tells the process that it is in the namespace.
	namespaceVariable = "BENCH_NAMESPACE"
	device            = "distant0"
	// Servers listen below firstClientPort, which tells a packet's direction.
	firstClientPort = 32768
)

// A server on nearAddress is reached across the link at farAddress.
var nearAddress, farAddress = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

// runInNamespace runs this program again, in user, network and mount namespaces of its own.
func runInNamespace(ctx context.Context, out io.Writer) error {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), namespaceVariable+"=1"), out, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	}
	return cmd.Run()
}

// startDistantLink carries packets for the rest of the process's life.
func startDistantLink() error {
	tun, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("/dev/net/tun: %w", err)
	}
	err = configure(tun, device, unix.TUNSETIFF, func(r *unix.Ifreq) { r.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI) })
	if err = errors.Join(err, bringUp(device, nearAddress, farAddress)); err != nil {
		return fmt.Errorf("cannot set the link up: %w", err)
	}
	go carry(os.NewFile(uintptr(tun), device))
	return nil
}

// bringUp gives a point-to-point device its addresses, and starts it and loopback.
func bringUp(name string, local, peer netip.Addr) error {
	control, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(control)
	up := func(r *unix.Ifreq) { r.SetUint16(unix.IFF_UP) }
	address := func(a netip.Addr) func(*unix.Ifreq) {
		return func(r *unix.Ifreq) { _ = r.SetInet4Addr(a.AsSlice()) } // It has four bytes.
	}
	return errors.Join(
		configure(control, "lo", unix.SIOCSIFFLAGS, up),
		configure(control, name, unix.SIOCSIFADDR, address(local)),
		configure(control, name, unix.SIOCSIFDSTADDR, address(peer)),
		configure(control, name, unix.SIOCSIFTXQLEN, func(r *unix.Ifreq) { r.SetUint32(10000) }),
		configure(control, name, unix.SIOCSIFFLAGS, up))
}

func configure(fd int, name string, request uint, set func(*unix.Ifreq)) error {
	r, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	set(r)
	return unix.IoctlIfreq(fd, request, r)
}

type packet struct {
	data []byte
	due  time.Time
}

// A direction is one way of the link.
type direction struct {
	packets chan packet
	// freeAt is when all the packets so far will have been sent.
	freeAt time.Time
}

func carry(tun *os.File) {
	var up, down direction
	for _, d := range []*direction{&up, &down} {
		d.packets = make(chan packet, 1<<16)
		go func() {
			for p := range d.packets {
				time.Sleep(time.Until(p.due))
				_, _ = tun.Write(p.data) // A lost packet is sent again.
			}
		}()
	}
	const ipv4, source, destination, sourcePort = 0x45, 12, 16, 20
	for {
		data := make([]byte, 1500)
		n, err := tun.Read(data)
		if err != nil {
			return
		}
		if data[0] != ipv4 {
			continue
		}
		copy(data[source:], farAddress.AsSlice()) // The two change places, so the checksums hold.
		copy(data[destination:], nearAddress.AsSlice())
		if binary.BigEndian.Uint16(data[sourcePort:]) < firstClientPort {
			down.send(data[:n])
		} else {
			up.send(data[:n])
		}
	}
}

func (d *direction) send(data []byte) {
	now := time.Now()
	if d.freeAt.Before(now) {
		d.freeAt = now
	}
	if d.freeAt.Sub(now) <= queueTime {
		d.freeAt = d.freeAt.Add(time.Duration(len(data)) * 8 * time.Second / bitsPerSecond)
		d.packets <- packet{data, d.freeAt.Add(roundTrip / 2)}
	}
}
