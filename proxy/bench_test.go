package proxy

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// Client and origin run in the same process, so these figures compare one commit
// with another. internal/tools/bench measures the proxy alone.

func BenchmarkDownload(b *testing.B) {
	file := lab.Bytes(1, 32<<20)
	eachPath(b, func(b *testing.B, w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2, Handler: lab.File(file)})
		b.SetBytes(int64(len(file)))
		repeatGET(b, w, true)
	})
}

func BenchmarkRequest(b *testing.B) {
	eachPath(b, func(b *testing.B, w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2})
		repeatGET(b, w, true)
	})
}

func BenchmarkNewConnection(b *testing.B) {
	eachPath(b, func(b *testing.B, w *world, http2 bool) {
		w.Site(site, &lab.Origin{HTTP2: http2})
		repeatGET(b, w, false)
	})
}

// BenchmarkResume is a download of 2 MiB that is damaged once or not at all. The difference is what a resume adds.
func BenchmarkResume(b *testing.B) {
	for name, damage := range map[string]lab.Damage{"intact": lab.Intact, "damaged": lab.FlipDown} {
		b.Run(name, func(b *testing.B) {
			w := quietWorld(b, true)
			w.config.Observers = nil
			w.Site(site, &lab.Origin{Link: lab.Always(damage, len(archive)*2/3), Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Connection", "close") // Each download then meets the link afresh.
				lab.File(archive).ServeHTTP(rw, r)
			})})
			repeatGET(b, w, true)
		})
	}
}

func eachPath(b *testing.B, run func(b *testing.B, w *world, http2 bool)) {
	for _, path := range []struct {
		mode    string
		version int
	}{{"tunnel", 1}, {"intercept", 1}, {"intercept", 2}} {
		b.Run(fmt.Sprintf("%s/http%d", path.mode, path.version), func(b *testing.B) {
			w := quietWorld(b, path.mode == "intercept")
			w.config.Observers = nil
			run(b, w, path.version == 2)
		})
	}
}

func repeatGET(b *testing.B, w *world, keepAlive bool) {
	transport := w.transport()
	transport.DisableKeepAlives = !keepAlive
	for b.Loop() {
		resp := must(transport.RoundTrip(w.get(site)))
		must(io.Copy(io.Discard, resp.Body))
		resp.Body.Close()
	}
}
