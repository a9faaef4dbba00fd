package proxy

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/upstream"
)

// A visit is one client connection while it speaks HTTP to the door.
type visit struct {
	server   *Server
	client   net.Conn
	admitted bool
	// lease serves its plain requests for as long as they go to one place.
	lease *upstream.Lease
	key   upstream.Key
}

// visits follows the door's connections until they close or are hijacked.
type visits struct {
	server *Server
	open   sync.Map // net.Conn to *visit
}

type visitKey struct{}

func visitOf(req *http.Request) *visit { return req.Context().Value(visitKey{}).(*visit) }

func (v *visits) begin(ctx context.Context, client net.Conn) context.Context {
	visit := &visit{server: v.server, client: client, admitted: v.server.admit()}
	v.open.Store(client, visit)
	return context.WithValue(ctx, visitKey{}, visit)
}

func (v *visits) follow(client net.Conn, state http.ConnState) {
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	found, _ := v.open.LoadAndDelete(client)
	visit := found.(*visit)
	if visit.lease != nil {
		visit.lease.Close()
	}
	if state == http.StateClosed {
		visit.end()
	}
}

func (v *visit) end() {
	if v.admitted {
		v.server.dismiss()
	}
}
