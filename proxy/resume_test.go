package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// verbatim writes reply as it is, and hangs up with no close_notify.
func verbatim(reply string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, reply)
			conn.(*tls.Conn).NetConn().Close()
		}
	})
}

func TestSmallFileCrossesALinkThatNeverCarriesItWhole(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.Site(site, &lab.Origin{Handler: lab.File(archive[:250<<10]), HTTP2: http2, Link: lab.Always(lab.FlipDown, 70<<10)})
		w.wantBody(w.get(site), archive[:250<<10])
	})
}

func TestManyStreamsCrossALinkThatKeepsBreaking(t *testing.T) {
	w := newWorld(t, true)
	link := lab.Always(lab.FlipDown, 400<<10)
	w.Site(site, &lab.Origin{Handler: lab.File(archive[:1<<20]), HTTP2: true, Link: link})
	transport := w.transport()
	transport.DisableKeepAlives, transport.MaxConnsPerHost = false, 1
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			for range 2 {
				if _, got, err := fetch(transport, w.get(site)); err != nil || !bytes.Equal(got, archive[:1<<20]) {
					t.Errorf("%d bytes: %v", len(got), err)
				}
			}
		})
	}
	all.Wait()
	if w.stop(); len(recorded[inspect.Finding](w)) > link.Hits() {
		t.Errorf("%d findings for %d damaged connections", len(recorded[inspect.Finding](w)), link.Hits())
	}
}

func TestDownloadOutlastsARestartOfItsOrigin(t *testing.T) {
	w := newWorld(t, true)
	link := flipOnce()
	back := sync.OnceValue(func() time.Time { return time.Now().Add(2500 * time.Millisecond) })
	w.config.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if link.Hits() > 0 && time.Now().Before(back()) {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return w.Dial(ctx, to)
	}
	w.Site(site, &lab.Origin{Handler: lab.File(archive), Link: link})
	w.wantBody(w.get(site), archive)
}

// A cache sends chunks while it fills, and a length once it has the file.
func TestRepeatMayHaveALengthThatTheFirstReplyLacked(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2, Link: flipOnce(), Handler: inTurn(lab.Chunks(archive), sized(archive, "Content-Type", "application/octet-stream"))})
		w.wantBody(w.get(site), archive)
	})
}

func TestSecondReplyMustFitTheHeadThatTheClientHas(t *testing.T) {
	t.Parallel()
	const (
		chunked = "Transfer-Encoding: chunked\r\n\r\n"
		partial = "HTTP/1.1 206 Partial Content\r\nEtag: \"a\"\r\n"
	)
	for name, c := range map[string]struct{ first, later string }{
		"repeat with no mark of its end": {"HTTP/1.1 200 OK\r\n" + chunked + "2\r\nhe\r\n", "HTTP/1.1 200 OK\r\n\r\nhel"},
		"range with no mark of its end": {
			partial + "Content-Range: bytes 0-4/9\r\n" + chunked + "2\r\nhe\r\n", partial + "Content-Range: bytes 2-4/9\r\n\r\nl",
		},
		"another boundary": {
			partial + "Content-Type: multipart/byteranges; boundary=a\r\n" + chunked,
			partial + "Content-Type: multipart/byteranges; boundary=b\r\n" + chunked + "3\r\n--b\r\n0\r\n\r\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			w.Site(site, &lab.Origin{Handler: inTurn(verbatim(c.first), verbatim(c.later))})
			w.wantAbort(w.get(site), hello)
		})
	}
}

func TestCutWatchThatStartsTheSameIsSoonGivenUp(t *testing.T) {
	w := newWorld(t, true)
	w.config.StallTimeout = 500 * time.Millisecond
	w.Site(site, &lab.Origin{Handler: inTurn(
		verbatim("HTTP/1.1 200 OK\r\nContent-Type: a/b\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n"),
		http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Type", "a/b")
			fmt.Fprint(rw, "he")
			rw.(http.Flusher).Flush()
			<-r.Context().Done()
		}),
	)})
	w.wantAbort(w.get(site), hello)
	if w.stop(); recorded[inspect.Finding](w)[0].Evidence.Obstacle != inspect.ObstacleStream {
		t.Errorf("%+v", recorded[inspect.Finding](w))
	}
}

func TestBodyThatCannotBeParsedIsNotQuotedOrRepeatedAndItsHostIsTunnelled(t *testing.T) {
	w := newWorld(t, true)
	origin := w.Site(site, &lab.Origin{Handler: inTurn(verbatim("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\nSECRET\r\n"), sized(hello))})
	w.wantAbort(w.get(site), hello)
	w.wantBodyVia(w.tunnelled(), w.get(site), hello)
	if all := fmt.Sprint(w.wantFindings(want{obstacle: inspect.ObstacleNeedsTunnel})); strings.Contains(all, "SECRET") || len(origin.Requests()) != 2 {
		t.Errorf("%d requests: %s", len(origin.Requests()), all)
	}
}

// framedOrigin speaks HTTP/2 by hand. It calls rebuff with the first request once that has
// used up its window, and answers all later ones with 200. It returns how many requests came.
func (w *world) framedOrigin(rebuff func(*http2.Framer)) *atomic.Int32 {
	config := &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}, NextProtos: []string{"h2"}}
	requests := new(atomic.Int32)
	w.DNS.Set(site, lab.At("127.0.0.1"))
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		secured := tls.Server(conn, config)
		if _, err := io.CopyN(io.Discard, secured, int64(len(http2.ClientPreface))); err != nil {
			return
		}
		framer := http2.NewFramer(secured, bufio.NewReader(secured))
		_ = framer.WriteSettings()
		for first, received := false, uint32(0); ; {
			frame, err := framer.ReadFrame()
			if err != nil {
				return
			}
			switch head := frame.Header(); {
			case head.Type == http2.FrameHeaders:
				first = requests.Add(1) == 1
			case head.Type != http2.FrameData:
			case first:
				if received += head.Length; received == 1<<16-1 {
					rebuff(framer)
				}
			case head.Flags.Has(http2.FlagDataEndStream):
				var block bytes.Buffer
				_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
				_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: head.StreamID, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
			default:
				_, _ = framer.WriteWindowUpdate(0, head.Length), framer.WriteWindowUpdate(head.StreamID, head.Length)
			}
		}
	})
	return requests
}

func TestPOSTIsSentAgainOnlyIfTheOriginDeclinedIt(t *testing.T) {
	t.Parallel()
	reset := func(code http2.ErrCode) func(*http2.Framer) {
		return func(f *http2.Framer) { _ = f.WriteRSTStream(1, code) }
	}
	for name, c := range map[string]struct {
		rebuff   func(*http2.Framer)
		declined bool
	}{
		"REFUSED_STREAM":   {reset(http2.ErrCodeRefusedStream), true},
		"GOAWAY before it": {func(f *http2.Framer) { _ = f.WriteGoAway(0, http2.ErrCodeNo, nil) }, true},
		"PROTOCOL_ERROR":   {reset(http2.ErrCodeProtocol), false},
		"GOAWAY after it": {func(f *http2.Framer) {
			_, _ = f.WriteGoAway(1, http2.ErrCodeNo, nil), f.WriteRSTStream(1, http2.ErrCodeCancel)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			requests := w.framedOrigin(c.rebuff)
			if req := request(http.MethodPost, w.URL(site, "/"), archive); c.declined {
				w.wantBody(req, nil)
				w.wantFindings()
			} else if w.wantAbort(req, nil); requests.Load() != 1 {
				t.Errorf("it arrived %d times", requests.Load())
			}
		})
	}
}

func TestHTTP2ReplyThatCannotBeParsedIsNotAskedForAgain(t *testing.T) {
	w := newWorld(t, true)
	requests := w.framedOrigin(func(f *http2.Framer) {
		var block bytes.Buffer
		fields := hpack.NewEncoder(&block)
		_, _ = fields.WriteField(hpack.HeaderField{Name: ":status", Value: "200"}), fields.WriteField(hpack.HeaderField{Name: "set-cookie", Value: "SECRET\x01"})
		_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
	})
	w.wantAbort(request(http.MethodGet, w.URL(site, "/"), archive), nil)
	if all := fmt.Sprint(w.wantFindings(want{obstacle: inspect.ObstacleNeedsTunnel})); strings.Contains(all, "SECRET") || requests.Load() != 1 {
		t.Errorf("%d requests: %s", requests.Load(), all)
	}
}

// The client changes protocols when it sees that code.
func TestOriginThatRequiresHTTP1IsTunnelled(t *testing.T) {
	w := newWorld(t, true)
	w.framedOrigin(func(f *http2.Framer) { _ = f.WriteRSTStream(1, http2.ErrCodeHTTP11Required) })
	if _, _, err := fetch(w.transport(), request(http.MethodPost, w.URL(site, "/"), archive)); err == nil || !strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") {
		t.Errorf("the client got %v", err)
	}
	w.wantBodyVia(w.tunnelled(), request(http.MethodPost, w.URL(site, "/"), hello), nil)
}

// dated serves data as nginx serves the file of a reproducible build.
func dated(data []byte) http.Handler {
	date := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", fmt.Sprintf(`"%x-%x"`, date.Unix(), len(data)))
		http.ServeContent(w, r, "a.zip", date, bytes.NewReader(data))
	})
}

func TestFileWithOnlyADateIsResumed(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		file := lab.Bytes(1, 5<<20)
		w.Site(site, &lab.Origin{Handler: dated(file), HTTP2: http2, Link: lab.Always(lab.FlipDown, 400<<10)})
		w.wantBody(w.get(site), file)
	})
}

// The file is replaced before a repeat, before the first range, and among the pieces.
func TestFilesOfOneDateAndSizeAreNeverJoined(t *testing.T) {
	t.Parallel()
	old, replaced := lab.Bytes(1, 5<<20), lab.Bytes(2, 5<<20)
	for requests := 1; requests <= 9; requests++ {
		t.Run(fmt.Sprint(requests), func(t *testing.T) {
			w := newWorld(t, true)
			versions := append(slices.Repeat([]http.Handler{dated(old)}, requests), dated(replaced))
			w.Site(site, &lab.Origin{Handler: inTurn(versions...), Link: lab.Always(lab.FlipDown, 400<<10)})
			w.wantAbort(w.get(site), old)
		})
	}
}
