package lab

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// datagramBuffer holds a burst, so that a path loses only what it is told to.
const datagramBuffer = 4 << 20

// A DatagramPath carries UDP between clients and one server, as a NAT does. Its faults may be changed at any time.
type DatagramPath struct {
	// Addr is where clients send.
	Addr netip.AddrPort
	// FlipEvery is the mean distance in bytes between flipped bits, and DropEvery that between lost packets. Zero means none.
	FlipEvery, DropEvery atomic.Int64
	// Largest, unless zero, is the size of the largest packet that passes.
	Largest atomic.Int64
	// Delay is each way's, in nanoseconds.
	Delay atomic.Int64
	// Blocked drops everything.
	Blocked atomic.Bool
	// Flips counts the damaged packets, of both directions.
	Flips atomic.Int64

	front  *net.UDPConn
	server netip.AddrPort
	mu     sync.Mutex
	random *rand.Rand
	backs  map[netip.AddrPort]*net.UDPConn
}

// ListenUDP returns a socket on a spare port of 127.0.0.1.
func ListenUDP() *net.UDPConn {
	socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	_ = socket.SetReadBuffer(datagramBuffer) // A smaller one only loses packets.
	return socket
}

// NewDatagramPath starts a faultless path to server.
func (l *Lab) NewDatagramPath(server net.Addr) *DatagramPath {
	p := &DatagramPath{
		front: ListenUDP(), server: server.(*net.UDPAddr).AddrPort(),
		random: rand.New(rand.NewPCG(1, 2)), backs: map[netip.AddrPort]*net.UDPConn{},
	}
	p.Addr = p.front.LocalAddr().(*net.UDPAddr).AddrPort()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		p.carry(p.front, func(packet []byte, client netip.AddrPort) { _, _ = p.back(client).WriteToUDPAddrPort(packet, p.server) })
	}()
	l.onClose(func() {
		p.front.Close()
		<-stopped
		p.Rebind()
	})
	return p
}

// Rebind gives every client a new address, as the server sees it.
func (p *DatagramPath) Rebind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, back := range p.backs {
		back.Close()
	}
	clear(p.backs)
}

// back returns the socket that speaks for a client.
func (p *DatagramPath) back(client netip.AddrPort) *net.UDPConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.backs[client] == nil {
		p.backs[client] = ListenUDP()
		go p.carry(p.backs[client], func(packet []byte, _ netip.AddrPort) { _, _ = p.front.WriteToUDPAddrPort(packet, client) })
	}
	return p.backs[client]
}

func (p *DatagramPath) carry(socket *net.UDPConn, send func(packet []byte, from netip.AddrPort)) {
	type datagram struct {
		packet []byte
		from   netip.AddrPort
		due    time.Time
	}
	buffer, delayed := make([]byte, 2<<10), make(chan datagram, 4<<10)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer close(delayed)
	sending.Go(func() {
		for d := range delayed {
			time.Sleep(time.Until(d.due))
			send(d.packet, d.from)
		}
	})
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		switch delay := time.Duration(p.Delay.Load()); {
		case !p.survives(buffer[:n]):
		case delay > 0:
			delayed <- datagram{slices.Clone(buffer[:n]), from, time.Now().Add(delay)}
		default:
			send(buffer[:n], from)
		}
	}
}

// survives may flip a bit of packet.
func (p *DatagramPath) survives(packet []byte) bool {
	if largest := p.Largest.Load(); largest > 0 && int64(len(packet)) > largest {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	strikes := func(every int64) bool { return every > 0 && p.random.Int64N(every) < int64(len(packet)) }
	if p.Blocked.Load() || strikes(p.DropEvery.Load()) {
		return false
	}
	if strikes(p.FlipEvery.Load()) {
		packet[p.random.IntN(len(packet))] ^= 1
		p.Flips.Add(1)
	}
	return true
}
