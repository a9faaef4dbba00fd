package dnscheck

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// ednsSize avoids fragmentation on nearly every path (DNS Flag Day 2020).
	ednsSize = 1232
	// datagramLimit leaves room for forwarders that ignore ednsSize. A longer reply counts as truncated.
	datagramLimit = 4096
	// The layout of a message is in RFC 1035, section 4.1.
	headerSize       = 12
	answerCountAt    = 6
	typeAndClassSize = 4
)

// An attempt is one way to send a question.
type attempt struct{ tcp, edns bool }

// attempts changes one thing at a time, for the forwarders that refuse or drop
// EDNS and the paths that drop UDP. The last one waits for as long as is left.
var attempts = [...]attempt{{edns: true}, {edns: true}, {}, {tcp: true}, {}}

// An exchange is the asking of one question.
type exchange struct {
	client   client
	question dns.Question
	// id and udp serve every attempt, so that a late reply to an earlier one still counts.
	id  uint16
	udp net.Conn
	// trouble gathers what went wrong: a Failure, and Strays for replies to other questions.
	trouble Answer
}

// ask returns the server's reply to a question, which says "no error" or "no
// such name". If there is none, the second result says why.
func (c client) ask(ctx context.Context, question dns.Question) (*dns.Msg, Answer) {
	x := exchange{client: c, question: question, id: dns.Id(), trouble: Answer{Failure: inspect.CauseResolverSilent}}
	udp, hangUp, err := c.dial(ctx, "udp")
	if err != nil {
		x.noteError(err)
		return nil, x.trouble
	}
	defer hangUp()
	x.udp = udp
	reply := x.run(ctx)
	return reply, x.trouble
}

func (x *exchange) run(ctx context.Context) *dns.Msg {
	edns := true
	for i, try := range attempts {
		wait := x.client.pace.resend
		if i == len(attempts)-1 {
			wait = x.client.pace.lookup
		}
		reply := x.send(ctx, attempt{tcp: try.tcp, edns: try.edns && edns}, wait)
		if reply != nil && saysFiltered(reply) {
			x.trouble.Diagnosis.Reason = inspect.ReasonDNSFilter
		}
		switch {
		case reply == nil:
		case reply.Rcode == dns.RcodeSuccess, reply.Rcode == dns.RcodeNameError:
			return reply
		default:
			x.trouble.Failure, x.trouble.rcode = inspect.CauseResolverError, reply.Rcode
			if reply.Rcode == dns.RcodeRefused {
				x.trouble.Diagnosis.Reason = cmp.Or(x.trouble.Diagnosis.Reason, inspect.ReasonResolverRefuses)
			}
			x.trouble.Detail = cmp.Or(dns.RcodeToString[reply.Rcode], "response code "+strconv.Itoa(reply.Rcode))
			if edns && reply.Rcode != dns.RcodeServerFailure && reply.Rcode != dns.RcodeRefused {
				edns = false // RFC 6891, section 7
				continue
			}
		}
		if i < len(attempts)-1 && !sleep(ctx, x.client.pace.pause) {
			break
		}
	}
	return nil
}

// send makes one attempt. A truncated reply is asked for again over TCP and, failing that, used for what it holds.
func (x *exchange) send(ctx context.Context, try attempt, wait time.Duration) *dns.Msg {
	query := &dns.Msg{MsgHdr: dns.MsgHdr{Id: x.id, RecursionDesired: true, CheckingDisabled: x.client.unchecked}, Question: []dns.Question{x.question}}
	if try.edns {
		query.SetEdns0(ednsSize, false)
	}
	packet, err := query.Pack()
	if err != nil {
		x.noteError(err)
		return nil
	}
	if try.tcp {
		return x.overTCP(ctx, packet, wait)
	}
	reply := x.overUDP(packet, wait)
	if reply == nil || !reply.Truncated {
		return reply
	}
	// The server is known to be there, so TCP gets longer than a mere attempt.
	if whole := x.overTCP(ctx, packet, x.client.pace.lookup/2); whole != nil {
		return whole
	}
	if len(reply.Answer) > 0 {
		return reply
	}
	x.trouble.Failure, x.trouble.Detail = inspect.CauseResolverError, "a truncated or damaged reply, and none over TCP"
	return nil
}

func (x *exchange) overUDP(packet []byte, wait time.Duration) *dns.Msg {
	x.udp.SetDeadline(time.Now().Add(wait))
	_, err := x.udp.Write(packet)
	for buffer := make([]byte, datagramLimit); err == nil; {
		var n int
		n, err = x.udp.Read(buffer) // Windows returns an error beside the start of a datagram that is too long
		if reply := x.accept(buffer[:n]); reply != nil {
			return reply
		}
	}
	x.noteError(err)
	return nil
}

// overTCP keeps quiet about its errors: many resolvers have no TCP, and what happened over UDP says more.
func (x *exchange) overTCP(ctx context.Context, packet []byte, wait time.Duration) *dns.Msg {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	conn, hangUp, err := x.client.dial(ctx, "tcp")
	if err != nil {
		return nil
	}
	defer hangUp()
	framed := dns.Conn{Conn: conn}
	if _, err := framed.Write(packet); err != nil {
		return nil
	}
	packet, err = framed.ReadMsgHeader(nil)
	if err != nil {
		return nil
	}
	if reply := x.accept(packet); reply != nil && (!reply.Truncated || len(reply.Answer) > 0) {
		return reply
	}
	return nil
}

// accept returns the message in packet if it is a reply to the question. One
// that is cut short or damaged is marked as truncated, whatever its header says.
func (x *exchange) accept(packet []byte) *dns.Msg {
	if len(packet) < headerSize {
		return nil
	}
	reply := new(dns.Msg)
	err := reply.Unpack(packet)
	if reply.Id != x.id || !reply.Response {
		return nil
	}
	// Damage after the last answer record does no harm.
	if promised := int(binary.BigEndian.Uint16(packet[answerCountAt:])); len(reply.Answer) < promised || err != nil && promised == 0 {
		reply.Truncated, reply.Answer = true, wholeRecords(packet, promised)
	}
	if len(reply.Question) == 0 {
		// Servers leave the question out of a refusal, but an answer without one cannot be checked.
		reply.Answer = nil
		if reply.Truncated || reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
			return reply
		}
		return nil
	}
	if q := reply.Question[0]; !strings.EqualFold(q.Name, x.question.Name) || q.Qtype != x.question.Qtype || q.Qclass != x.question.Qclass {
		x.trouble.Failure, x.trouble.Detail = inspect.CauseWrongQuestion, ""
		x.trouble.addStrays(Answer{Strays: []string{strayText(q.Name, q.Qtype, "(question)")}, wrongQuestion: true})
		return nil
	}
	return reply
}

// wholeRecords returns the answer records that come before the damage in a packet with one question.
func wholeRecords(packet []byte, count int) (records []dns.RR) {
	_, at, err := dns.UnpackDomainName(packet, headerSize)
	for at += typeAndClassSize; err == nil && at < len(packet) && len(records) < count; {
		var rr dns.RR
		rr, at, err = dns.UnpackRR(packet, at)
		if err == nil {
			records = append(records, rr)
		}
	}
	return records
}

// noteError keeps the reason for a silence, such as "connection refused".
func (x *exchange) noteError(err error) {
	if x.trouble.Failure != inspect.CauseResolverSilent || os.IsTimeout(err) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Canceled) {
		return
	}
	switch inspect.Classify(err).Cause {
	case inspect.CauseRefused:
		x.trouble.Diagnosis.Reason = inspect.ReasonResolverStopped
	case inspect.CauseNoDescriptors:
		x.trouble.Failure = inspect.CauseNoDescriptors
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	x.trouble.Detail = sanitize.Error(err)
}

// dial returns a connection that is closed when ctx ends, or by hangUp.
func (c client) dial(ctx context.Context, network string) (conn net.Conn, hangUp func(), err error) {
	conn, err = new(net.Dialer).DialContext(ctx, network, c.server)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	return conn, func() { stop(); conn.Close() }, nil
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
