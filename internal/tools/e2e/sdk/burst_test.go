package sdk_test

import (
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// Go's client dials once for each request of a burst, keeps one HTTP/2
// connection and closes the rest unused. That is no refusal of the CA.
func TestSpareConnectionsOfABurstDoNotEndInterception(t *testing.T) {
	const host = "api.test"
	for range 20 {
		l := lab.Start(t)
		l.Site(host, &lab.Origin{HTTP2: true})
		s := intercept(t, l, host)
		var burst errgroup.Group
		for range 10 {
			burst.Go(func() error {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodHead, "https://"+host, nil)
				resp, err := s.client.Do(request)
				if err == nil {
					resp.Body.Close()
				}
				return err
			})
		}
		if err := burst.Wait(); err != nil || len(s.seen()) > 0 {
			t.Fatalf("%v, and the findings are %+v", err, s.seen())
		}
	}
}
