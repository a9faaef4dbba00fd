package link

import (
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"
)

// sendDelay is far more than quic-go needs to send what was written, or to send again what it has found lost.
const sendDelay = 5 * time.Millisecond

// A trace keeps what quic-go tells only its event log about a connection.
type trace struct {
	// damaged counts the packets that arrived and failed their integrity check. A lost packet never arrives.
	damaged atomic.Int64
	// written is when a tunnel last wrote, unless that has been acknowledged. Quiet is since when no packet has been in flight.
	written, quiet atomic.Pointer[time.Time]
}

func traceOf(conn *quic.Conn) *trace { return conn.QlogTrace().(*trace) }

func (t *trace) wrote() { t.written.Store(new(time.Now())) }

// delivered reports whether the other end has acknowledged all that the tunnels wrote.
func (t *trace) delivered() bool {
	written, quiet := t.written.Load(), t.quiet.Load()
	return written == nil ||
		quiet != nil && min(time.Since(*written), time.Since(*quiet)) > sendDelay && t.written.CompareAndSwap(written, nil)
}

func (t *trace) AddProducer() qlogwriter.Recorder { return t }

func (t *trace) RecordEvent(event qlogwriter.Event) {
	switch e := event.(type) {
	case qlog.PacketDropped:
		// Until the handshake ends, a packet may also fail because its keys have been replaced.
		if e.Trigger == qlog.PacketDropPayloadDecryptError && e.Header.PacketType == qlog.PacketType1RTT {
			t.damaged.Add(1)
		}
	case qlog.MetricsUpdated:
		if e.BytesInFlight > 0 {
			t.quiet.Store(nil)
		} else {
			t.quiet.Store(new(time.Now()))
		}
	}
}

func (*trace) Close() error { return nil }
