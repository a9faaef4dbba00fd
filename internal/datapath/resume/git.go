package resume

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// The reply to git's fetch is a preamble, which is the same each time, and then a
// pack, which is not. The client gets the preamble at once, and the pack when it is whole.

const (
	// preambleLimit holds the boundary of a shallow fetch of some twenty thousand branches.
	preambleLimit = 1 << 20
	// While the pack is held, the client hears from us every heartbeat. Its progress line changes after progressAfter.
	heartbeat     = 250 * time.Millisecond
	progressAfter = time.Second
)

// A heartbeat has enough empty packets for an http.lowSpeedLimit of up to 30,000 bytes a second.
var (
	emptyData = bytes.Repeat([]byte("0005\x01"), 1600)
	// A server with sideband-all sends the preamble in the pack's band too, where git would take an empty packet for a line of it.
	emptyProgress = bytes.Repeat([]byte("0005\x02"), 1600)
)

var gitFetch = protocol{
	effect: effectNone, hold: (*exchange).holdPack,
	claims: func(x *exchange) bool { return posts(x, "/git-upload-pack", "application/x-git-upload-pack-request") },
}

// holdPack gives reply its body. It fails if the reply broke before its pack began.
func (x *exchange) holdPack(reply *Reply) error {
	if reply.Header.Get("Content-Encoding") != "" || !x.call.ProtoAtLeast(1, 1) || closeDelimited(reply.Response) && reply.ProtoMinor == 0 {
		return x.holdWhole(reply, nil) // No packet of ours could be put into it.
	}
	p := &pack{x: x, reply: reply, packets: bufio.NewReaderSize(nil, packetBuffer)}
	err := p.readPreamble()
	if errors.Is(err, io.EOF) || errors.Is(err, errNotPackets) { // It is a round of negotiation, or has no bands.
		return x.holdWhole(reply, append(p.preamble, p.buffered()...))
	} else if err != nil {
		return err
	}
	reply.Header.Del("Content-Length")
	reply.ContentLength, reply.Expected, reply.Body = -1, heldLimit, p
	if reply.ProtoMajor == 1 {
		reply.Proto, reply.TransferEncoding = "HTTP/1.1", []string{"chunked"}
		reply.Header.Set("Transfer-Encoding", "chunked")
	}
	p.pending, p.keepAlive = p.preamble, emptyData
	if len(p.preamble) == 0 {
		p.keepAlive = emptyProgress
	}
	x.config.Budget.Add(packetBuffer)
	return nil
}

// A pack is the body of a reply to git's fetch. Its gather has the exchange to itself until it has sent to done.
type pack struct {
	x        *exchange
	reply    *Reply
	packets  *bufio.Reader
	preamble []byte

	// received counts the bytes of the current try, for the client's progress line.
	received, tries atomic.Int64
	progress        chan []byte
	done            chan error
	cancel          context.CancelFunc

	began              time.Time
	ticker             *time.Ticker
	quiet              bool // the client has asked for no progress
	pending, keepAlive []byte
	// rest and err are set when gather has ended.
	rest io.ReadCloser
	err  error
	over bool
}

// readPreamble reads the current attempt up to its first packet in a band.
func (p *pack) readPreamble() error {
	p.packets.Reset(p.x.attempt)
	p.preamble = nil
	for len(p.preamble) < preambleLimit {
		packet, err := peekPacket(p.packets)
		if err != nil || bandOf(packet) != 0 {
			return err
		}
		p.preamble = append(p.preamble, packet...)
		_, _ = p.packets.Discard(len(packet)) // It is buffered.
	}
	return errNotPackets
}

func (p *pack) buffered() []byte {
	data, _ := p.packets.Peek(p.packets.Buffered())
	return bytes.Clone(data)
}

// gather tries until it has the whole pack, or can hold no more of it.
func (p *pack) gather() error {
	return p.x.fail(p.x.persist(nil, func() (err error) {
		if p.x.attempt == nil {
			p.tries.Add(1)
			err = p.fetchAgain()
		}
		if err == nil {
			err = p.holdAll()
		}
		if p.x.offset = p.received.Load(); err != nil {
			p.received.Store(0)
		}
		return err
	}))
}

// holdAll reads the current attempt's pack, and sets rest unless it breaks.
func (p *pack) holdAll() error {
	held := budget.NewSpool(p.x.config.Budget, heldLimit)
	switch err := p.holdPackets(held); {
	case errors.Is(err, io.EOF):
		p.rest = p.x.release(p.reply, held)
	case errors.Is(err, budget.ErrFull) || errors.Is(err, errNotPackets):
		p.rest = p.x.passOn(p.reply, held, p.buffered())
	default:
		held.Close()
		return err
	}
	p.x.recovered(inspect.RemedyResend)
	return nil
}

// holdPackets holds the pack, and passes the origin's progress on.
func (p *pack) holdPackets(held *budget.Spool) error {
	for {
		packet, err := peekPacket(p.packets)
		if err != nil {
			return err
		}
		if bandOf(packet) != bandProgress {
			err = held.Append(packet)
		} else if p.tries.Load() == 0 { // The client has seen a later try's already.
			p.tell(bytes.Clone(packet))
		}
		if err != nil {
			return err
		}
		p.received.Add(int64(len(packet)))
		_, _ = p.packets.Discard(len(packet)) // It is buffered.
	}
}

func (p *pack) tell(packet []byte) {
	select {
	case p.progress <- packet:
	case <-p.x.ctx.Done():
	}
}

// fetchAgain sends the request again, and reads the new reply up to where the client stands.
func (p *pack) fetchAgain() error {
	if err := p.x.send(p.x.call.Request, 0, upstream.New); err != nil {
		return err
	}
	if reply := p.x.attempt.reply; reply.StatusCode != http.StatusOK {
		return wrongStatus(reply)
	}
	given := p.preamble
	defer func() { p.preamble = given }()
	err := p.readPreamble()
	if errors.Is(err, io.EOF) || errors.Is(err, errNotPackets) || err == nil && !bytes.Equal(p.preamble, given) {
		return &mismatch{obstacle: inspect.ObstacleChanged}
	}
	return err
}

func (p *pack) Read(buffer []byte) (int, error) {
	if p.done == nil {
		p.begin()
	}
	for len(p.pending) == 0 && !p.over {
		select {
		case p.pending = <-p.progress:
		case <-p.ticker.C:
			p.pending = p.heartbeat()
		case p.err = <-p.done:
			p.over = true
		}
	}
	switch {
	case len(p.pending) > 0:
		n := copy(buffer, p.pending)
		p.pending = p.pending[n:]
		return n, nil
	case p.err != nil:
		return 0, p.err
	}
	return p.rest.Read(buffer)
}

func (p *pack) begin() {
	p.quiet = asksForNoProgress(p.x.upload.reader(), p.x.call.Header.Get("Content-Encoding"))
	p.began, p.ticker = time.Now(), time.NewTicker(heartbeat)
	p.progress, p.done = make(chan []byte), make(chan error, 1)
	p.x.ctx, p.cancel = context.WithCancel(p.x.ctx)
	context.AfterFunc(p.x.ctx, p.x.attempt.cancel)
	p.x.config.Diagnoser.Tasks.Go(func() {
		err := errGaveUp // as it is after a panic
		defer func() { p.done <- err }()
		err = p.gather()
	})
}

func (p *pack) heartbeat() []byte {
	if p.quiet || time.Since(p.began) < progressAfter {
		return p.keepAlive
	}
	line := fmt.Sprintf("tlsmedic: holding the pack until it is whole: %.1f MiB, try %d\r", float64(p.received.Load())/(1<<20), p.tries.Load()+1)
	return append(progressPacket(line), p.keepAlive...)
}

// asksForNoProgress looks for the word of "git -q" where it stands in either version of the protocol: near the start.
func asksForNoProgress(request io.Reader, encoding string) bool {
	if encoding != "" {
		unzipped, err := gzip.NewReader(request)
		if err != nil {
			return true
		}
		request = unzipped
	}
	start, _ := io.ReadAll(io.LimitReader(request, 4<<10))
	return bytes.Contains(start, []byte("no-progress"))
}

func (p *pack) Close() error {
	p.x.config.Budget.Add(-packetBuffer)
	if p.done != nil {
		p.ticker.Stop()
		defer p.cancel()
		if !p.over {
			p.cancel()
			<-p.done
		}
	}
	if p.rest != nil {
		return p.rest.Close()
	}
	p.x.settle(inspect.ObstacleClientLeft, 0)
	p.x.close()
	return nil
}
