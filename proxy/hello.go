package proxy

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsrecord"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// helloTimeout ends the wait for a hello. The bytes so far, and all later ones, are then just relayed.
const helloTimeout = 10 * time.Second

// readHello reads both sides at once, until the client has sent a hello, or either has sent something else.
func (c *connection) readHello() {
	c.client.SetReadDeadline(time.Now().Add(helloTimeout))
	if l := c.leg; l != nil {
		l.listen(func() { c.cutHelloShort(len(l.first) > 0) })
	}
	buffer := flights.Get().(*[flightSize]byte)
	defer flights.Put(buffer)
	hello, err := inspect.ParseHello(c.sent)
	for errors.Is(err, inspect.ErrShortHello) {
		var n int
		if n, err = c.client.Read(buffer[:]); n > 0 {
			c.sent = append(c.sent, buffer[:n]...)
			hello, err = inspect.ParseHello(c.sent)
		}
	}
	c.waiting.Lock()
	c.helloOver = true
	c.waiting.Unlock()
	c.client.SetReadDeadline(time.Time{})
	if err == nil {
		c.noteHello(hello)
	}
}

// cutHelloShort ends the wait when the server speaks first. If it only hung up,
// a hello that is on its way can still be taken elsewhere.
func (c *connection) cutHelloShort(spoke bool) {
	c.waiting.Lock()
	defer c.waiting.Unlock()
	if c.helloOver {
		return
	}
	deadline := time.Now()
	if !spoke {
		deadline = deadline.Add(helloStagger)
	}
	c.client.SetReadDeadline(deadline)
}

// noteHello shapes the probe after the hello, and sees whether the client may be steered.
func (c *connection) noteHello(hello inspect.Hello) {
	c.hello = &hello
	c.spec = inspect.Probe{Name: c.target.Host, NoSNI: hello.ServerName == "", ALPN: hello.ALPN, PostQuantum: hello.PostQuantum}
	if name, err := hostname.Normalize(hello.ServerName); err == nil {
		c.spec.Name = name
	} else if !c.spec.NoSNI {
		c.spec.Name = strings.ToLower(hello.ServerName)
	}
	// A ChangeCipherSpec may follow a hello harmlessly. Anything else may be a request.
	behind := c.sent[hello.Size:]
	c.earlyData = hello.EarlyData || len(behind) > 0 && !slices.Equal(behind, []byte{tlsrecord.ChangeCipherSpec, 3, 3, 0, 1, 1})
	switch {
	case c.restraint != "":
	case c.spec.Name != c.target.Host:
		c.restraint = inspect.ObstacleOtherSNI
	case c.earlyData:
		c.restraint = inspect.ObstacleEarlyData
	}
}
