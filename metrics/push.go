package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/push"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// pushTimeout keeps a dead Pushgateway from holding up the end of a job.
	pushTimeout = 10 * time.Second
	// readTimeout leaves the rest of that for the push itself.
	readTimeout = pushTimeout / 2
)

// Push sends the metrics to a Pushgateway, less the go_ and process_ series.
// They go to the group job="tlsmedic", instance=this machine's name, writer=[Options.Writer], unless
// gateway names a group itself, as in http://gateway:9091/metrics/job/deploy.
// Counters go on from what the group held, and its times of earlier faults stay.
// Credentials in the URL are sent as Basic authentication. An error names the
// gateway's host and port, and nothing else of the URL.
func (m *Metrics) Push(ctx context.Context, gateway string) error {
	machine, _ := os.Hostname()
	if m.writer != nil { // A gateway has no way to add, so two writers of one group would lose counts.
		name, release := m.writer()
		defer release()
		machine = cmp.Or(machine, other) + "/writer/" + name
	}
	group, err := groupURL(gateway, machine)
	if err != nil {
		return err
	}
	if err := m.push(ctx, group); err != nil {
		return fmt.Errorf("push metrics to %s: %w", sanitize.Text(group.Host), err)
	}
	return nil
}

func (m *Metrics) push(ctx context.Context, group *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	m.pushing.Lock()
	defer m.pushing.Unlock()

	page, labels := splitGroup(group)
	earlier, known := m.earlier[group.String()]
	if !known {
		earlier = fetchGroup(ctx, page, labels)
		m.earlier[group.String()] = earlier
	}
	pusher := push.New(group.Host, "tlsmedic").Client(endpoint{group}).Format(expfmt.NewFormat(expfmt.TypeTextPlain)).
		Gatherer(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
			own, err := m.registry().Gather()
			return earlier.continueWith(own, labels), err
		}))
	if earlier == nil {
		// What could not be read is not erased: this replaces only the metrics that it holds.
		return pusher.AddContext(ctx)
	}
	return pusher.PushContext(ctx)
}

// fetchGroup returns nil if the gateway does not show its metrics, as one that takes only pushes does not.
func fetchGroup(ctx context.Context, page *url.URL, labels map[string]string) families {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return nil
	}
	resp, err := endpoint{page}.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	return readGroup(resp.Body, labels)
}

// An endpoint sends requests to a URL as the user spelt it, and keeps that URL out of errors.
type endpoint struct{ url *url.URL }

// Do implements [push.HTTPDoer].
func (e endpoint) Do(req *http.Request) (*http.Response, error) {
	req.URL = e.url
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// Most redirects turn a PUT into a GET, whose 200 would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, errors.New(sanitize.Error(err))
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		resp.Body.Close() // Its words may repeat the URL.
		return nil, fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	resp.StatusCode = http.StatusOK // Other gateways answer 204, which package push takes for a failure.
	return resp, nil
}
