package proxy

import (
	"net/http"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/datapath/conn/tlsconn"
	"github.com/tlsmedic/tlsmedic/internal/datapath/resume"
)

// streamBuffer serves small replies, and those of unknown length, which may hold theirs for hours.
const streamBuffer = 32 << 10

var (
	streamBuffers   = sync.Pool{New: func() any { return new([streamBuffer]byte) }}
	downloadBuffers = sync.Pool{New: func() any { return new([tlsconn.BatchSize]byte) }}
)

// A reply is the writer of one decrypted response. It passes bytes on as they
// come, and lends ReverseProxy a buffer that fits.
type reply struct {
	http.ResponseWriter
	session *session
	upload  *upload
	status  int
	body    *resume.Body // nil for an upgrade
	left    int64        // of a body of known length, else negative
}

// prepare sees the origin's reply before ReverseProxy copies it.
func (r *reply) prepare(origin *http.Response) error {
	if origin.StatusCode == http.StatusSwitchingProtocols {
		return r.upgrade(origin)
	}
	r.status, r.left = origin.StatusCode, origin.ContentLength
	r.body = origin.Body.(*resume.Body)
	if r.upload.overtaken(origin.Header) {
		r.session.overtaken.Store(true)
	}
	if r.body.CloseDelimited() && origin.Request.ProtoMajor == 1 {
		// net/http's word for "no chunks", which would vouch for an end that the origin did not mark.
		origin.Header.Set("Transfer-Encoding", "identity")
	}
	return nil
}

func (r *reply) WriteHeader(status int) {
	switch {
	case status == http.StatusContinue:
		// net/http sends its own, when the origin's has let the body be read.
	case status < http.StatusOK:
		r.ResponseWriter.WriteHeader(status)
	default:
		keepOutInventions(r.Header())
		r.ResponseWriter.WriteHeader(status)
		// ReverseProxy flushes a reply of unknown length. One with no body must
		// not be flushed: gRPC wants its trailers-only reply in a single frame.
		if r.left > 0 && !r.body.Whole() {
			r.flush()
		}
	}
}

// Write leaves the last bytes for the end of the handler, which sends them with the end of the stream.
func (r *reply) Write(p []byte) (int, error) {
	n, err := r.ResponseWriter.Write(p)
	if r.left -= int64(n); r.left > 0 {
		r.flush()
	}
	return n, err
}

func (r *reply) flush() { r.ResponseWriter.(http.Flusher).Flush() }

// upgrade serves the connection to its end. Its error keeps ReverseProxy out.
func (r *reply) upgrade(origin *http.Response) error {
	if _, buffered, err := http.NewResponseController(r.ResponseWriter).Hijack(); err == nil {
		r.session.unread = behind(buffered)
		r.session.route.switchProtocols(r.session, origin)
	}
	return http.ErrHijacked
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *reply) Get() []byte { return borrowBuffer(r.left) }

func (*reply) Put(buffer []byte) { returnBuffer(buffer) }

// borrowBuffer returns a buffer that suits a body of that length.
func borrowBuffer(length int64) []byte {
	if length > streamBuffer {
		return downloadBuffers.Get().(*[tlsconn.BatchSize]byte)[:]
	}
	return streamBuffers.Get().(*[streamBuffer]byte)[:]
}

func returnBuffer(buffer []byte) {
	if len(buffer) == streamBuffer {
		streamBuffers.Put((*[streamBuffer]byte)(buffer))
	} else {
		downloadBuffers.Put((*[tlsconn.BatchSize]byte)(buffer))
	}
}
