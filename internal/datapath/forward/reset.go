package forward

import (
	"slices"
	"sync/atomic"

	"golang.org/x/net/http2"
)

// frameHead is the length of a frame's header (RFC 9113, section 4.1).
const frameHead = 9

// A resetWriter passes HTTP_1_1_REQUIRED on. net/http's server lets a handler reset its stream only
// with INTERNAL_ERROR, so the code is changed on its way out. A client sends that request again,
// so this is done only while no stream of the connection has been reset for another reason.
type resetWriter struct {
	wanted, spoilt atomic.Bool

	head []byte // what has passed of the current frame's
	left int    // of its payload
}

// expect must be called before each reset.
func (w *resetWriter) expect(http1Required bool) {
	if http1Required {
		w.wanted.Store(true)
	} else {
		w.spoilt.Store(true)
	}
}

// edit follows the frames in data, and returns it or a changed copy.
func (w *resetWriter) edit(data []byte) []byte {
	for at := 0; at < len(data); {
		if len(w.head) < frameHead {
			n := min(frameHead-len(w.head), len(data)-at)
			w.head, at = append(w.head, data[at:at+n]...), at+n
			if len(w.head) < frameHead {
				break
			}
			w.left = int(w.head[0])<<16 | int(w.head[1])<<8 | int(w.head[2])
		}
		n := min(w.left, len(data)-at)
		w.left, at = w.left-n, at+n
		if w.left > 0 {
			break
		}
		if http2.FrameType(w.head[3]) == http2.FrameRSTStream && data[at-1] == byte(http2.ErrCodeInternal) && w.wanted.Load() && !w.spoilt.Load() {
			data = slices.Clone(data)
			data[at-1] = byte(http2.ErrCodeHTTP11Required)
		}
		w.head = w.head[:0]
	}
	return data
}
