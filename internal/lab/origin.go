package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// requestLimit is how many requests an origin remembers, so that a soak stays flat.
const requestLimit = 1000

// An Origin is an HTTPS server. Every field is optional.
type Origin struct {
	// IP is its address. Empty means the lowest free one on loopback.
	IP string
	// Certificate is what it serves. [Lab.Site] issues the right one if there is none.
	Certificate tls.Certificate
	// Handler answers requests. Nil answers "hello".
	Handler http.Handler
	HTTP2   bool
	// TLS edits the server's settings.
	TLS func(*tls.Config)
	// Link damages its connections.
	Link *Link

	mu          sync.Mutex
	requests    []*http.Request
	connections int
}

// Site serves o as host, with a DNS record and, unless o has one, a certificate to match.
func (l *Lab) Site(host string, o *Origin) *Origin {
	if o.Certificate.Leaf == nil {
		o.Certificate = l.Root.Issue(host)
	}
	l.DNS.Set(host, At(l.Serve(o).IP))
	return o
}

// Serve starts o, which needs a certificate, and gives it no DNS record.
func (l *Lab) Serve(o *Origin) *Origin {
	if o.IP == "" {
		o.IP = l.freeIP()
	}
	return l.ServeOn(l.Listen(o.IP), o)
}

// ServeOn is Serve on a listener of the caller's, which the lab closes.
func (l *Lab) ServeOn(listener net.Listener, o *Origin) *Origin {
	config := &tls.Config{Certificates: []tls.Certificate{o.Certificate}, NextProtos: []string{"http/1.1"}}
	if o.HTTP2 {
		config.NextProtos = slices.Insert(config.NextProtos, 0, "h2")
	}
	if o.TLS != nil {
		o.TLS(config)
	}
	server := &http.Server{Handler: http.HandlerFunc(o.serve), ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(tls.NewListener(originListener{listener, o}, config)) //nolint:errcheck // It ends with Close.
	l.onClose(func() { server.Close() })
	return o
}

func (o *Origin) serve(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	if len(o.requests) < requestLimit {
		head := r.Clone(context.Background())
		head.Body = nil // It would keep the connection in memory.
		o.requests = append(o.requests, head)
	}
	o.mu.Unlock()
	if o.Handler == nil {
		fmt.Fprint(w, "hello")
		return
	}
	o.Handler.ServeHTTP(w, r)
}

// Requests returns the heads of the first thousand requests that reached o, in order.
func (o *Origin) Requests() []*http.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.requests)
}

// Connections returns how many connections o has accepted.
func (o *Origin) Connections() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.connections
}

type originListener struct {
	net.Listener
	origin *Origin
}

func (l originListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.origin.mu.Lock()
	defer l.origin.mu.Unlock()
	l.origin.connections++
	return l.origin.Link.carry(conn), nil
}

// Bytes returns size bytes that look random and depend only on seed.
func Bytes(seed uint64, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	data := make([]byte, size)
	must(rand.NewChaCha8(key).Read(data))
	return data
}

// File serves data as an object store does: with a length, a strong ETag and ranges.
func File(data []byte) http.Handler {
	sum := sha256.Sum256(data)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sum[:8]))
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
}

// Chunks serves data with no validator, no ranges and, unless it is tiny, no length.
func Chunks(data []byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(data)
	})
}
