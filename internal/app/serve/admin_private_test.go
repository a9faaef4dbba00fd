package serve

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/report"
)

func TestPageFromLeavesOthersMetricsAndHealth(t *testing.T) {
	handler := AdminHandler(Admin{
		Metrics:  http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		Report:   report.NewCollector(report.CollectorOptions{}).Report,
		History:  func(time.Duration) (report.Report, error) { return report.Report{}, nil },
		Ready:    func() bool { return true },
		PageFrom: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("::1/128")},
	})
	for client, page := range map[string]int{
		"127.0.0.1:5000":          http.StatusOK,
		"[::ffff:127.0.0.1]:5000": http.StatusOK,
		"[::1%lo]:5000":           http.StatusOK,
		"127.0.0.6:5000":          http.StatusForbidden,
		"no address":              http.StatusForbidden,
	} {
		for path, want := range map[string]int{"/": page, "/api/v1/report": page, "/metrics": http.StatusOK, "/healthz": http.StatusOK, "/readyz": http.StatusOK} {
			req, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			req.Host, req.RemoteAddr = "localhost", client
			handler.ServeHTTP(reply, req)
			if reply.Code != want {
				t.Errorf("%s from %s: status %d, want %d", path, client, reply.Code, want)
			}
		}
	}
}
