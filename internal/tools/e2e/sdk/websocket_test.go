package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	socketHost  = "live.test"
	subprotocol = "echo.v1"
	// goodbye is the status with which the origin answers an empty message.
	goodbye websocket.StatusCode = 4000
)

func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The client judges how it ended.
	conn.SetReadLimit(objectSize)
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || len(message) == 0 || conn.Write(r.Context(), kind, message) != nil {
			conn.Close(goodbye, "done")
			return
		}
	}
}

func dialSocket(t *testing.T, origin *lab.Origin) (*scene, *websocket.Conn) {
	l := lab.Start(t)
	origin.Handler = http.HandlerFunc(echoSocket)
	l.Site(socketHost, origin)
	s := intercept(t, l, socketHost)
	conn, _, err := websocket.Dial(patient(t), "wss://"+socketHost, &websocket.DialOptions{HTTPClient: s.client, Subprotocols: []string{subprotocol}})
	check(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(objectSize)
	return s, conn
}

func bounce(ctx context.Context, conn *websocket.Conn, message []byte) error {
	if err := conn.Write(ctx, websocket.MessageBinary, message); err != nil {
		return err
	}
	_, reply, err := conn.Read(ctx)
	if err == nil && !bytes.Equal(reply, message) {
		return errWrongBytes
	}
	return err
}

func TestWebSocketEchoesMayBeQuietAndCloses(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1.1 origin": false, "origin that prefers HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			s, conn := dialSocket(t, &lab.Origin{HTTP2: http2})
			ctx := patient(t)
			check(t, bounce(ctx, conn, []byte("x")))
			time.Sleep(2 * stallTimeout)
			check(t, bounce(ctx, conn, lab.Bytes(7, 1<<20)))
			if err := bounce(ctx, conn, nil); websocket.CloseStatus(err) != goodbye || conn.Subprotocol() != subprotocol {
				t.Errorf("spoke %q, and ended with %v", conn.Subprotocol(), err)
			}
			if findings := s.seen(); len(findings) > 0 {
				t.Errorf("findings: %+v", findings)
			}
		})
	}
}

func TestDamagedWebSocketFailsAndIsNotReopened(t *testing.T) {
	for name, damage := range map[string]lab.Damage{"inbound": lab.FlipDown, "outbound": lab.FlipUp, "reset": lab.Reset} {
		t.Run(name, func(t *testing.T) {
			origin := &lab.Origin{Link: lab.Once(damage, damageAt)}
			s, conn := dialSocket(t, origin)
			ctx := patient(t)
			var err error
			for turn := uint64(0); turn < 100 && err == nil; turn++ {
				err = bounce(ctx, conn, lab.Bytes(turn, 10<<10))
			}
			if err == nil || errors.Is(err, errWrongBytes) || ctx.Err() != nil || websocket.CloseStatus(err) != -1 {
				t.Errorf("it ended with %v", err)
			}
			if origin.Link.Hits() != 1 || len(origin.Requests()) != 1 {
				t.Errorf("%d faults, %d upgrades", origin.Link.Hits(), len(origin.Requests()))
			}
			// Many WebSockets end in a reset, so that alone is no finding.
			if damage != lab.Reset && s.oneFault(t, origin.Link).Outcome != inspect.Unsafe {
				t.Errorf("findings: %+v", s.seen())
			}
		})
	}
}
