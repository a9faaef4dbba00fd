package handover

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	contentType = "application/x-ndjson"
	// sendTimeout keeps a slow collector from delaying a build by two seconds.
	sendTimeout = 1500 * time.Millisecond
	// A second try is safe, since a run counts once however often it is sent.
	tries      = 2
	retryPause = 100 * time.Millisecond
)

// A Sender knows where one run's records go.
type Sender struct {
	// To is the collector that the user named, with any login. Nil means a parent that collects, if there is one.
	To       *url.URL
	Resolver *dnscheck.Resolver
	// Roots returns the authorities that an https collector is verified against.
	Roots func() *x509.CertPool

	mu      sync.Mutex
	parents []*url.URL
}

// NoteCollector adds a parent proxy that has said that it collects. No other parent is ever sent anything.
func (s *Sender) NoteCollector(proxy *url.URL) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.parents, func(known *url.URL) bool { return known.Host == proxy.Host }) {
		s.parents = append(s.parents, proxy)
	}
}

// Send hands m to one collector, and tells the others not to wait for it. With no collector it does nothing.
func (s *Sender) Send(m Message) error {
	s.mu.Lock()
	collectors := slices.Clone(s.parents)
	s.mu.Unlock()
	if s.To != nil {
		collectors = slices.Insert(collectors, 0, s.To)
	}
	if len(collectors) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	var failures []error
	for _, collector := range collectors {
		body, whole := m.encode(time.Now())
		err := s.deliver(ctx, collector, body)
		switch {
		case m.head.Elsewhere:
			// If that was lost, the parent stops waiting by itself.
		case err != nil:
			failures = append(failures, fmt.Errorf("cannot hand this run's records to %s: %w", collector.Host, err))
			continue
		case !whole:
			failures = append(failures, fmt.Errorf("%s got only part of this run's records: %w", collector.Host, errTooLarge))
		}
		m = m.elsewhere()
	}
	return errors.Join(failures...)
}

func (s *Sender) deliver(ctx context.Context, collector *url.URL, body []byte) error {
	for try := 1; ; try++ {
		status, err := s.post(ctx, collector, body)
		switch {
		case status == http.StatusNoContent:
			return nil
		case err == nil:
			return refusal(status)
		case ctx.Err() != nil:
			return fmt.Errorf("no answer within %v", sendTimeout)
		case try == tries:
			return errors.New(sanitize.Error(err))
		}
		time.Sleep(retryPause)
	}
}

func refusal(status int) error {
	switch status {
	case http.StatusProxyAuthRequired:
		return errors.New("it wants a login; put user:password@ in its URL")
	case http.StatusForbidden:
		return errors.New("it does not let this machine in; see its --allow-from")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return errors.New("it is too busy")
	}
	return fmt.Errorf(`it answered with status %d; name the proxy address of a current "tlsmedic serve", not its admin address`, status)
}

// post uses no proxy and follows no redirect.
func (s *Sender) post(ctx context.Context, collector *url.URL, body []byte) (status int, err error) {
	address := url.URL{Scheme: collector.Scheme, Host: collector.Host, Path: path}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", contentType)
	if login := parent.Authorization(collector); login != "" {
		req.Header.Set("Proxy-Authorization", login)
	}
	transport := &http.Transport{DialContext: s.dial, DisableKeepAlives: true}
	if collector.Scheme == "https" {
		transport.TLSClientConfig = &tls.Config{RootCAs: s.Roots()}
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	resp.Body.Close()
	return resp.StatusCode, nil
}

// dial resolves names as the proxy does, so that --dns applies.
func (s *Sender) dial(ctx context.Context, network, hostPort string) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(hostPort) // The transport has joined them.
	err = errors.New("its name has no address")
	for _, ip := range s.Resolver.Lookup(ctx, host).Addresses {
		conn, err = new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ip.String(), port))
		if err == nil {
			break
		}
	}
	return conn, err
}
