package metrics

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// pushTimeout keeps a dead Pushgateway from holding up the end of a job.
const pushTimeout = 10 * time.Second

// Push sends the metrics to a Pushgateway, less the go_ and process_ series.
// They replace the group job="tlsmedic", instance=this machine's name, unless
// gateway names a group itself, as in http://gateway:9091/metrics/job/deploy.
// Credentials in the URL are sent as Basic authentication. An error names the
// gateway's host and port, and nothing else of the URL.
func (m *Metrics) Push(ctx context.Context, gateway string) error {
	machine, _ := os.Hostname()
	group, err := groupURL(gateway, machine)
	if err != nil {
		return err
	}
	if err := m.put(ctx, group); err != nil {
		return fmt.Errorf("push metrics to %s: %w", sanitize.Text(group.Host), err)
	}
	return nil
}

func groupURL(gateway, machine string) (*url.URL, error) {
	if gateway = strings.TrimSpace(gateway); !strings.Contains(gateway, "://") {
		gateway = "http://" + gateway
	}
	u, err := url.Parse(gateway)
	// An "@" further on means a password with "/", "?" or "#" in it, whose start would be taken for the host.
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" ||
		strings.Contains(strings.ReplaceAll(u.Path, "@base64/", "")+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("push metrics: the URL is not like http://user:password@pushgateway:9091; percent-encode any @ / ? # or % in a password")
	}
	if strings.Contains(u.Path, "/metrics/job/") || strings.Contains(u.Path, "/metrics/job@base64/") {
		return u, nil
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/metrics")+"/metrics/job/tlsmedic", ""
	if machine != "" {
		u.Path += "/instance/" + machine
	}
	return u, nil
}

func (m *Metrics) put(ctx context.Context, group *url.URL) error {
	var body bytes.Buffer
	if err := m.write(&body, m.registry); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, group.String(), &body)
	if err != nil {
		return errors.New(sanitize.Error(err))
	}
	req.Header.Set("Content-Type", textFormat)
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		Timeout:   pushTimeout,
		// Most redirects turn a PUT into a GET, whose 200 would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return errors.New(sanitize.Error(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		// Not the reply's own words, which may repeat the URL.
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
