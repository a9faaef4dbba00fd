package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// A failed accept, most often for want of descriptors, is tried again after a pause that doubles between these.
const (
	leastAcceptPause = 5 * time.Millisecond
	mostAcceptPause  = 250 * time.Millisecond
)

var headReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, flightSize) }}

// A visit is one client connection while it speaks HTTP to the door.
type visit struct {
	net.Conn
	server   *Server
	admitted bool
	unread   []byte
	leaving  sync.Once
	// overtaken says that a reply was ahead of its request.
	overtaken atomic.Bool

	// lease serves its plain requests for as long as they go to one place.
	lease *upstream.Lease
	key   upstream.Key
}

// accept receives clients until the listener is closed.
func (d *door) accept(listener net.Listener) error {
	s := d.server
	for pause := time.Duration(0); ; {
		client, err := listener.Accept()
		switch {
		case err == nil:
			pause = 0
			v := &visit{Conn: socket.Lean(client), server: s, admitted: s.admit()}
			s.spawn(func() { d.receive(v) })
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			if pause == 0 {
				s.emit(inspect.Notice{Reason: "accept_failed", Detail: sanitize.Error(err) + "; new clients wait until that passes"})
			}
			pause = min(max(2*pause, leastAcceptPause), mostAcceptPause)
			time.Sleep(pause)
		}
	}
}

// receive serves the usual client, whose CONNECT comes in one piece, at a
// fraction of what net/http's server costs. It leaves all others to that.
func (d *door) receive(v *visit) {
	handedOver := false
	defer func() {
		if !handedOver {
			v.Close()
		}
	}()
	req, err := d.readConnect(v)
	switch {
	case err != nil:
	case req == nil:
		d.startHTTP.Do(func() { d.server.spawn(func() { _ = d.http.Serve(d.others) }) }) // It ends with close.
		handedOver = true
		d.others.give(v)
	default:
		req.RemoteAddr = v.RemoteAddr().String()
		d.dispatch(&call{visit: v}, req)
	}
}

// readConnect reads once. It returns the request if that brought a whole CONNECT, and leaves the rest unread.
func (d *door) readConnect(v *visit) (req *http.Request, err error) {
	reader := headReaders.Get().(*bufio.Reader)
	defer headReaders.Put(reader)
	defer reader.Reset(nil)
	reader.Reset(v.Conn)

	v.SetReadDeadline(time.Now().Add(headerTimeout))
	stop := context.AfterFunc(d.draining, func() { v.SetReadDeadline(time.Now().Add(firstRequestGrace / 10)) })
	_, err = reader.Peek(1)
	stop()
	v.SetReadDeadline(time.Time{})
	if err != nil {
		return nil, err
	}
	first, _ := reader.Peek(reader.Buffered())
	v.unread = slices.Clone(first)
	if !bytes.HasPrefix(first, []byte("CONNECT ")) || !bytes.Contains(first, []byte("\r\n\r\n")) {
		return nil, nil
	}
	if req, err = http.ReadRequest(reader); err != nil {
		return nil, nil // net/http's server finds the same, and says so.
	}
	req.Body, v.unread = http.NoBody, v.unread[len(v.unread)-reader.Buffered():]
	return req, nil
}

func (v *visit) Read(p []byte) (int, error) {
	if len(v.unread) == 0 {
		return v.Conn.Read(p)
	}
	n := copy(p, v.unread)
	v.unread = v.unread[n:]
	return n, nil
}

// NetConn returns the client's connection.
func (v *visit) NetConn() net.Conn { return v.Conn }

// CloseWrite lets a refusal reach a client that is still sending.
func (v *visit) CloseWrite() error {
	if half, ok := v.Conn.(halfCloser); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close ends the visit, unless a CONNECT has taken its connection over.
func (v *visit) Close() (err error) {
	v.leave(func() {
		if v.overtaken.Load() && v.CloseWrite() == nil {
			dropLeftovers(v.server.ctx, v.Conn)
		}
		if err = v.Conn.Close(); v.admitted {
			v.server.dismiss()
		}
	})
	return err
}

// handOver returns the connection and what was read ahead. The caller takes over the client's place in the count too.
func (v *visit) handOver() (client net.Conn, early []byte, ok bool) {
	v.leave(func() { client, early, ok = v.Conn, v.unread, true })
	return client, early, ok
}

func (v *visit) leave(how func()) {
	v.leaving.Do(func() {
		if v.lease != nil {
			v.lease.Close()
		}
		how()
	})
}
