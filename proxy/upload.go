package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// An origin may reply before it has the whole request, with a 401 or a 413. Many
// clients read nothing until they have written everything, and closing on unread
// bytes sends a reset. So the rest is read and dropped, within nginx's bounds.
const (
	leftoverPause = 5 * time.Second
	leftoverTime  = 30 * time.Second
)

// An upload is the body of an HTTP/1 request, which knows whether all of it has been read.
type upload struct {
	io.ReadCloser
	length int64 // -1 if unknown
	read   atomic.Int64
	ended  atomic.Bool
}

// watchUpload lets req's body go on arriving once the reply has begun. It returns nil if there is no need.
func watchUpload(w http.ResponseWriter, req *http.Request) *upload {
	if req.ContentLength == 0 || req.ProtoMajor != 1 {
		return nil
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // net/http's own writer can.
	return &upload{ReadCloser: req.Body, length: req.ContentLength}
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if u.read.Add(int64(n)) == u.length || errors.Is(err, io.EOF) {
		u.ended.Store(true)
	}
	return n, err
}

// overtaken reports whether a reply that begins now is ahead of its request, and then makes it the connection's last.
func (u *upload) overtaken(reply http.Header) bool {
	if u == nil || u.ended.Load() {
		return false
	}
	reply.Set("Connection", "close")
	return true
}

// dropLeftovers reads until the client closes.
func dropLeftovers(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, leftoverTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	buffer := borrowBuffer(0)
	defer returnBuffer(buffer)
	for {
		client.SetReadDeadline(time.Now().Add(leftoverPause))
		if _, err := client.Read(buffer); err != nil {
			return
		}
	}
}
