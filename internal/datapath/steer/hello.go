package steer

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// helloTimeout ends the wait for a hello. The bytes so far, and all later ones, are then just relayed.
const helloTimeout = 10 * time.Second

// An Opening is what a client has sent since its CONNECT.
type Opening struct {
	Sent []byte
	// Hello is nil unless Sent starts with one. Spec shapes a probe after it.
	Hello *inspect.Hello
	Spec  inspect.Probe
	// EarlyData says that a request may have come with the hello.
	EarlyData bool
}

// ReadHello reads both sides at once, until the client has sent a hello, or either has sent something else.
func (h *Handshake) ReadHello() Opening {
	h.client.SetReadDeadline(time.Now().Add(helloTimeout))
	if c := h.chosen; c != nil {
		c.listen(func() { h.cutHelloShort(len(c.first) > 0) })
	}
	buffer := flights.Get().(*[flightSize]byte)
	defer flights.Put(buffer)
	hello, err := inspect.ParseHello(h.opening.Sent)
	for errors.Is(err, inspect.ErrShortHello) {
		var n int
		n, err = h.client.Read(buffer[:])
		if n > 0 {
			h.opening.Sent = append(h.opening.Sent, buffer[:n]...)
			hello, err = inspect.ParseHello(h.opening.Sent)
		}
	}
	h.waiting.Lock()
	h.helloOver = true
	h.waiting.Unlock()
	h.client.SetReadDeadline(time.Time{})
	if err == nil {
		h.noteHello(hello)
	} else if h.chosen != nil {
		h.selection.config.Prober.NoHello(h.selection.path, h.chosen.address)
	}
	return h.opening
}

// cutHelloShort ends the wait when the server speaks first. If it only hung up,
// a hello that is on its way can still be taken elsewhere.
func (h *Handshake) cutHelloShort(spoke bool) {
	h.waiting.Lock()
	defer h.waiting.Unlock()
	if h.helloOver {
		return
	}
	deadline := time.Now()
	if !spoke {
		deadline = deadline.Add(helloStagger)
	}
	h.client.SetReadDeadline(deadline)
}

// noteHello shapes the probe after the hello, and sees whether the client may be steered.
func (h *Handshake) noteHello(hello inspect.Hello) {
	o, sel := &h.opening, h.selection
	o.Hello = &hello
	o.Spec = inspect.Probe{Name: sel.path.Target.Host, NoSNI: hello.ServerName == "", ALPN: hello.ALPN, PostQuantum: hello.PostQuantum}
	if name, err := hostname.Normalize(hello.ServerName); err == nil {
		o.Spec.Name = name
	} else if !o.Spec.NoSNI {
		o.Spec.Name = strings.ToLower(hello.ServerName)
	}
	// A ChangeCipherSpec may follow a hello harmlessly. Anything else may be a request.
	behind := o.Sent[hello.Size:]
	o.EarlyData = hello.EarlyData || len(behind) > 0 && !slices.Equal(behind, []byte{tlswire.ChangeCipherSpec, 3, 3, 0, 1, 1})
	switch {
	case sel.noSteerReason != "":
	case o.Spec.Name != sel.path.Target.Host:
		sel.noSteerReason = inspect.ObstacleOtherSNI
	case o.EarlyData:
		sel.noSteerReason = inspect.ObstacleEarlyData
	}
}
