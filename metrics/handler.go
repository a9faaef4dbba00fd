package metrics

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// Handler serves the metrics, with those of the Go runtime and the process.
func (m *Metrics) Handler() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	all := prometheus.Gatherers{process, m.registry}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", textFormat)
		w.Header().Add("Vary", "Accept-Encoding")
		var err error
		if acceptsGzip(r.Header.Get("Accept-Encoding")) {
			w.Header().Set("Content-Encoding", "gzip")
			err = m.writeGzip(w, all)
		} else {
			err = m.write(w, all)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // half a page must not pass for a whole one
		}
	})
}

func (m *Metrics) writeGzip(w io.Writer, from prometheus.Gatherer) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := m.write(zipped, from); err != nil {
		return err
	}
	return zipped.Close()
}

// acceptsGzip reads an Accept-Encoding header (RFC 9110, section 12.5.3).
func acceptsGzip(header string) bool {
	for coding := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(header, " ", "")), ",") {
		if name, weight, weighted := strings.Cut(coding, ";q="); name == "gzip" {
			q, _ := strconv.ParseFloat(weight, 64)
			return !weighted || q > 0
		}
	}
	return false
}
