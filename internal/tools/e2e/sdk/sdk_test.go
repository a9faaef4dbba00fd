// Package sdk_test drives real client libraries through interception while the
// link to the origin is damaged. Their own retries are off, so whatever is
// healed was healed by the proxy.
package sdk_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	objectSize = 3 << 20
	// damageAt falls inside every transfer here, whole or ranged.
	damageAt = 600 << 10
	// rangeStart and rangeSize are the part that a ranged download asks for.
	rangeStart, rangeSize = 123_457, 2 << 20

	stallTimeout = 500 * time.Millisecond
)

// downloadDamage is every way in which a download can break.
var downloadDamage = map[string]lab.Damage{
	"bad MAC": lab.FlipDown, "bad header": lab.BadLength, "reset": lab.Reset, "cut": lab.Cut, "stall": lab.Stall,
}

// A scene is one host behind an intercepting proxy.
type scene struct {
	*rig.Proxy
	client *http.Client

	mu       sync.Mutex
	findings []inspect.Finding
}

func intercept(t *testing.T, l *lab.Lab, host string) *scene {
	t.Helper()
	s := new(scene)
	var err error
	s.Proxy, err = rig.Start(l, proxy.Config{Observers: []proxy.Observer{s}, StallTimeout: stallTimeout}, host)
	check(t, err)
	s.client = &http.Client{Transport: s.Transport(), Timeout: 20 * time.Second}
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		if err := s.Stop(); err != nil {
			t.Errorf("stopping the proxy: %v", err)
		}
	})
	return s
}

func (s *scene) Observe(record inspect.Record) {
	if finding, ok := record.(inspect.Finding); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.findings = append(s.findings, finding)
	}
}

func (s *scene) seen() []inspect.Finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.findings)
}

// oneFault returns the only finding, once it is sure that the link did its damage.
func (s *scene) oneFault(t *testing.T, link *lab.Link) inspect.Finding {
	t.Helper()
	lab.Eventually(lab.Within(t, 5*time.Second), true, func() bool { return len(s.seen()) > 0 })
	findings := s.seen()
	if link.Hits() != 1 || len(findings) != 1 {
		t.Fatalf("%d connections were damaged, and the findings are %+v", link.Hits(), findings)
	}
	return findings[0]
}

func (s *scene) wantHealed(t *testing.T, link *lab.Link, remedy inspect.Remedy) {
	t.Helper()
	if f := s.oneFault(t, link); f.Outcome != inspect.Healed || f.Evidence.Remedy != remedy {
		t.Errorf("want it healed by %s: %+v", remedy, f)
	}
}

// A store is an object store of one object, which takes only requests that are rightly signed.
type store struct {
	t *testing.T
	// signed checks a request's signature, by the provider's published rules and with none of its SDK's code.
	signed func(*http.Request) bool
	// decode reads an upload's content.
	decode func(*http.Request) ([]byte, error)
	// created is the status of a finished upload.
	created int

	mu      sync.Mutex
	object  []byte
	uploads int
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.signed(r) {
		s.t.Errorf("wrong signature on %s %s %v", r.Method, r.RequestURI, r.Header)
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if r.Method == http.MethodPut {
		s.put(w, r)
		return
	}
	if override := r.Header.Get("X-Ms-Range"); override != "" {
		r.Header.Set("Range", override)
	}
	s.mu.Lock()
	object := s.object
	s.mu.Unlock()
	lab.File(object).ServeHTTP(w, r)
}

func (s *store) put(w http.ResponseWriter, r *http.Request) {
	content, err := s.decode(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.object = content
	s.uploads++
	w.WriteHeader(s.created)
}

func (s *store) wantUploads(t *testing.T, count int, content []byte) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.uploads != count || !bytes.Equal(s.object, content) {
		t.Errorf("the store took %d uploads and holds %d bytes; want %d and %d", s.uploads, len(s.object), count, len(content))
	}
}

func wantBody(t *testing.T, body io.ReadCloser, want []byte) {
	t.Helper()
	defer body.Close()
	if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d of %d bytes, %v", len(got), len(want), err)
	}
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
