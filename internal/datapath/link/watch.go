package link

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// A heartbeat shows the gateway the client's new address. Unlike QUIC's own
	// keep-alive, it is large enough for a gateway that has restarted to answer with a reset.
	heartbeatPeriod = time.Second
	heartbeatSize   = 64
	// silentBeats is how many may go unanswered before new tunnels take a new connection.
	silentBeats = 3
	// damageBeats is how many make one finding of the damaged packets.
	damageBeats = 5
	// leaveTimeout bounds the wait for the gateway's last reports.
	leaveTimeout = time.Second
)

// run watches the connection until it has ended, or ctx has, and then frees it.
func (c *connection) run(ctx context.Context) {
	defer c.closeSocket()
	err := c.watch(ctx)
	c.retire()
	c.hangUp()
	// Only now is it sure how the connection ended: quic-go fails its streams first, and says why later.
	if lost := causeOfLoss(cmp.Or(err, context.Cause(c.conn.Context()))); lost != "" {
		c.recordCut(lost)
	}
	c.fellSilent()
	c.recordDamage()
}

// watch sends heartbeats and takes reports, up to the gateway's last. Its error is errPortClosed.
func (c *connection) watch(ctx context.Context) error {
	reports, err := c.askForReports(ctx)
	if err != nil {
		return nil // Either ctx has ended, or the connection has, which keeps its own error.
	}
	var reader sync.WaitGroup
	reader.Go(func() {
		defer c.retire() // New tunnels would get no findings.
		c.readReports(reports)
	})
	if err = c.keepAlive(ctx, reports); err != nil {
		c.hangUp()
	}
	c.retire()
	c.deliver(ctx)
	reports.Close()
	defer time.AfterFunc(leaveTimeout, c.hangUp).Stop()
	reader.Wait()
	return err
}

// deliver waits until the gateway has all that the tunnels wrote. It reports false if ctx or the connection ends first.
func (c *connection) deliver(ctx context.Context) bool {
	poll := time.NewTicker(leavePoll)
	defer poll.Stop()
	for !traceOf(c.conn).delivered() {
		if ctx.Err() != nil || c.conn.Context().Err() != nil {
			return false
		}
		<-poll.C
	}
	return true
}

// hangUp returns once the connection has ended, by this call or before it.
func (c *connection) hangUp() { _ = c.conn.CloseWithError(noError, "") }

func (c *connection) askForReports(ctx context.Context) (*http3.RequestStream, error) {
	stream, err := c.http.OpenRequestStream(ctx)
	if err != nil {
		return nil, err
	}
	address := &url.URL{Scheme: "https", Host: "tlsmedic.invalid", Path: reportPath}
	// For a POST, quic-go would announce an empty body, and the first heartbeat would be one byte too many.
	return stream, stream.SendRequestHeader(&http.Request{Method: http.MethodGet, URL: address})
}

func (c *connection) readReports(stream *http3.RequestStream) {
	if _, err := stream.ReadResponse(); err != nil {
		return
	}
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, reportLimit)
	for lines.Scan() {
		r := parseReport(lines.Bytes(), c.gateway)
		traceOf(c.conn).damaged.Add(r.Damaged)
		if r.Finding != nil {
			c.emit(*r.fault())
		}
		if r.Draining {
			c.retire()
		}
	}
}

// keepAlive returns when the connection has ended or is no longer needed, or with errPortClosed.
func (c *connection) keepAlive(ctx context.Context, heartbeats *http3.RequestStream) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.conn.Context(), cancel)() // It also ends a look at the port, which would hold up the findings.
	tick := time.NewTicker(heartbeatPeriod)
	defer tick.Stop()
	var received uint64
	for beat, unanswered := 1, 0; ; beat++ {
		select {
		case <-ctx.Done():
		case <-c.idle:
		case <-tick.C:
			traceOf(c.conn).delivered() // Once the heartbeat is in flight, that can no longer be told.
			unanswered++
			if now := c.conn.ConnectionStats().PacketsReceived; now != received {
				received, unanswered = now, 0
			}
			_ = heartbeats.TryWriteAll(make([]byte, heartbeatSize)) // If the queue is full, other packets are on their way.
			if unanswered > 0 && portClosed(ctx, c.address) {
				return errPortClosed
			}
			if unanswered == silentBeats {
				c.retire()
				c.fellSilent()
			}
			if beat%damageBeats == 0 {
				c.recordDamage()
				if c.spare && c.load() == 0 {
					c.retire()
				}
			}
			continue
		}
		return nil
	}
}

// causeOfLoss names the error that ended a connection. It returns "" if this end hung up by choice.
func causeOfLoss(err error) inspect.Cause {
	hangUp, hungUp := errors.AsType[*quic.ApplicationError](err)
	switch {
	case hungUp && !hangUp.Remote && hangUp.ErrorCode == noError:
		return ""
	case hungUp, errors.Is(err, errPortClosed), errors.As(err, new(*quic.StatelessResetError)):
		return inspect.CauseLinkRestarted
	}
	return inspect.CauseLinkSilent
}

// recordDamage emits the packets that were damaged since it last did, in either direction.
func (c *connection) recordDamage() {
	if packets := traceOf(c.conn).damaged.Swap(0); packets > 0 {
		c.record(inspect.Fault{
			Target: c.gateway, Kind: inspect.DamagedPackets, Fate: inspect.Spared,
			Evidence: inspect.Evidence{Remedy: inspect.RemedyLink, Packets: int(packets)},
		})
	}
}

// recordCut emits a finding for each target that had a tunnel when the connection was lost. Only its client knows whether that still mattered.
func (c *connection) recordCut(cause inspect.Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for target := range c.established {
		c.record(inspect.Fault{Target: target, Kind: inspect.ConnectionLost, Fate: inspect.Unknown, Evidence: inspect.Evidence{Cause: cause}})
	}
}

func (c *connection) record(f inspect.Fault) {
	f.Time = time.Now()
	f.Evidence.Gateway = c.gateway.HostPort()
	c.emit(f)
}
