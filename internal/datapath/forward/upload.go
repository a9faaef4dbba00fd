package forward

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
	"github.com/tlsmedic/tlsmedic/internal/datapath/socket"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

// An origin may reply before it has the whole request, with a 401 or a 413. Many
// clients read nothing until they have written everything, and closing on unread
// bytes sends a reset. So the rest is read and dropped, within nginx's bounds.
const (
	leftoverPause = 5 * time.Second
	leftoverTime  = 30 * time.Second
	closePause    = 200 * time.Millisecond
)

// An upload is the body of a request, which knows whether all of it has been read. A nil one has.
type upload struct {
	io.ReadCloser
	read atomic.Int64
	// atEnd is called, and then done is closed, when the client has sent it all. onError is called if it breaks off.
	atEnd   func()
	onError func(error)
	done    chan struct{}
	// undelivered counts the upload from when a read brings bytes until they have been sent on.
	undelivered   *task.Counter
	mu            sync.Mutex
	counted, over bool
}

func (f *Forwarder) newUpload(req *http.Request) *upload {
	u := &upload{ReadCloser: req.Body, done: make(chan struct{}), undelivered: &f.uploads, atEnd: func() {}, onError: func(error) {}}
	req.Body = u
	return u
}

func (c *http1Client) watchUpload(req *http.Request) *upload {
	u := c.forwarder.newUpload(req)
	u.atEnd = func() { c.watcher.Reset(watchAfter) }
	u.onError = func(err error) {
		if errors.Is(err, io.ErrUnexpectedEOF) { // It may still wait for the origin's word.
			c.shut()
		} else {
			c.left()
		}
	}
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	if u.ended() {
		return 0, io.EOF
	}
	u.hold(false)
	n, err := u.ReadCloser.Read(p)
	u.hold(n > 0)
	u.read.Add(int64(n))
	if errors.Is(err, io.EOF) {
		u.atEnd()
		close(u.done)
	} else if err != nil && u.wanted() { // Later, it shares the client's bytes with dropLeftovers, and cannot make sense of them.
		u.onError(err)
	}
	return n, err
}

func (u *upload) hold(bytes bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch counts := bytes && !u.over; {
	case counts && !u.counted:
		u.undelivered.Add(1)
	case !counts && u.counted:
		u.undelivered.Done()
	}
	u.counted = bytes && !u.over
}

// delivered says that nothing more of the upload will be sent on.
func (u *upload) delivered() {
	if u == nil {
		return
	}
	u.mu.Lock()
	u.over = true
	u.mu.Unlock()
	u.hold(false)
}

func (u *upload) wanted() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.over
}

func (u *upload) ended() bool { return u == nil || task.Closed(u.done) }

func (u *upload) count() int64 {
	if u == nil {
		return 0
	}
	return u.read.Load()
}

// dropLeftovers reads until the client closes, and then closes too. Even behind
// a request that has ended there may be a close_notify, or another request.
func dropLeftovers(client net.Conn, requestEnded bool) {
	defer client.Close()
	_ = socket.CloseWrite(client) // Reading meets the same error.
	pause, size := leftoverPause, budget.SmallBuffer
	if requestEnded {
		pause, size = closePause, 512
	}
	buffer := make([]byte, size)
	for end := time.Now().Add(leftoverTime); time.Now().Before(end); {
		client.SetReadDeadline(time.Now().Add(pause))
		if _, err := client.Read(buffer); err != nil {
			return
		}
	}
}
