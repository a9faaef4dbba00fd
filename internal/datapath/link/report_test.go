package link

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
)

func TestGatewayTellsItsFindings(t *testing.T) {
	steered := inspect.Finding{Target: site, Kind: inspect.WrongCertificate, Confidence: inspect.Confirmed, Severity: inspect.Warning, Outcome: inspect.Healed}
	failed := inspect.Finding{Target: site, Kind: inspect.DNSFailure, Confidence: inspect.Confirmed, Severity: inspect.Error}
	var requests atomic.Int64
	p := newPair(t, func(r *Request) {
		switch requests.Add(1) {
		case 1:
			r.Refuse(http.StatusForbidden, "outside --allow-to", nil)
		case 2:
			r.Observe(failed)
			r.Refuse(http.StatusBadGateway, "no address", &failed)
		default:
			conn := r.Accept()
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn)
			r.Observe(steered)
		}
	})
	if _, err := p.try(p.path.Addr); causeOf(err) != inspect.CauseParentRefused || !strings.Contains(err.Error(), "403 outside --allow-to") {
		t.Errorf("a rule: %v", err)
	}
	_, err := p.try(p.path.Addr)
	if refusal, _ := errors.AsType[*parent.Error](err); refusal == nil || refusal.Fault == nil || refusal.Fault.Kind != failed.Kind {
		t.Errorf("a failure: %#v", err)
	}
	p.dial().Close()
	found := append([]inspect.Fault{p.nextFinding()}, p.findings()...)
	if len(found) != 1 || found[0].Kind != steered.Kind || found[0].Evidence.Gateway != p.path.Addr.String() || found[0].Fate != inspect.Spared {
		t.Errorf("%+v", found)
	}
}

func TestQuietLinkStaysUpAndStillReports(t *testing.T) {
	t.Parallel()
	p := newPair(t, func(r *Request) {
		echo(r)
		r.Observe(inspect.Finding{Target: site, Kind: inspect.WrongCertificate, Confidence: inspect.Confirmed, Severity: inspect.Error})
	})
	conn := p.dial()
	p.awaitHeartbeats(conn, silentBeats+1)
	conn.Close()
	if f := p.nextFinding(); f.Kind != inspect.WrongCertificate || p.dial().conn != conn.conn {
		t.Errorf("the connection was replaced, or sent %+v", f)
	}
}

func FuzzReport(f *testing.F) {
	f.Add(`{"finding":{"host":"a.test","port":443,"kind":"dns_failure","severity":"error","evidence":{"detail":"\u001b[2J"}},"damaged_packets":2}`)
	f.Add(`{"reason":"a\nb","damaged_packets":-1,"finding":{"kind":"new"}}`)
	f.Fuzz(func(t *testing.T, line string) {
		r := parseReport([]byte(line), site)
		text := r.Reason
		if r.Finding != nil {
			text += r.Finding.Host + string(r.Finding.Kind) + r.Finding.Evidence.Detail
		}
		if r.Damaged < 0 || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
			t.Errorf("%+v", r)
		}
	})
}
