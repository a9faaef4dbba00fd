package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
)

const (
	// patience is how long a request may take before it counts as hung.
	patience = 30 * time.Second
	// attemptLimit is how many faults in a row the proxy suffers before it gives up.
	attemptLimit = 5
)

// A lane is one profile on one version of HTTP: an origin, its link and its clients.
type lane struct {
	profile
	host     string
	seed     uint64
	corpus   []byte
	complain func(error)

	origin    *lab.Origin
	accepted  connections
	transport *http.Transport

	// next is the first request not yet sent. arrivals has an entry for every request.
	next     int
	arrivals []arrivals
	// unhealable and outlasted count the failures that are in order.
	unhealable, outlasted atomic.Int64
}

func newLane(p profile, http2 bool, requests int, seed uint64) *lane {
	l := &lane{profile: p, host: p.name + ".h1.test", seed: seed, arrivals: make([]arrivals, requests)}
	if http2 {
		l.host = p.name + ".h2.test"
	}
	l.origin = &lab.Origin{Handler: l, HTTP2: http2, Link: p.link(seed), TLS: l.accepted.watch}
	return l
}

func (l *lane) connect(world *lab.Lab, p *rig.Proxy) {
	l.transport = p.Transport()
	l.transport.MaxIdleConnsPerHost = l.workers
	if l.tunnel {
		l.transport.TLSClientConfig.RootCAs = world.Root.Pool()
	}
}

func (l *lane) content(j job) []byte { return l.corpus[j.offset:][:j.size] }

func (l *lane) blame(j job, err error) {
	l.complain(fmt.Errorf("%s: request %d (%s, %d bytes): %w", l.host, j.id, j.kind, j.size, err))
}

// drive sends requests up to the one numbered end.
func (l *lane) drive(end int) {
	var workers errgroup.Group
	workers.SetLimit(l.workers)
	for ; l.next < end; l.next++ {
		j := l.job(l.seed, l.next)
		workers.Go(func() error {
			before := l.origin.Link.Hits()
			if err := l.send(j); err != nil {
				l.judge(j, err, l.origin.Link.Hits()-before)
			}
			return nil
		})
	}
	_ = workers.Wait() // failures go to complain
}

// hangUp closes the idle connections on both sides of the proxy, as time would.
func (l *lane) hangUp() {
	l.transport.CloseIdleConnections()
	l.accepted.close()
}

// judge decides whether a request was entitled to fail, given how many faults struck the lane meanwhile.
func (l *lane) judge(j job, err error, faults int) {
	switch {
	case errors.Is(err, errWrong) || errors.Is(err, context.DeadlineExceeded):
		l.blame(j, err)
	case l.tunnel || j.kind == post || j.kind == put && (!l.healsPUT || l.arrivals[j.id].whole.Load() > 0):
		l.unhealable.Add(1)
	case faults >= attemptLimit-1: // the first may have struck just before the request began
		l.outlasted.Add(1)
	default:
		l.blame(j, fmt.Errorf("not healed, with %d faults meanwhile: %w", faults, err))
	}
}

func (l *lane) send(j job) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// net/http sends some requests again by itself, which would hide the proxy's failure.
	var sendings atomic.Int32
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sendings.Add(1) }})

	resp, err := l.transport.RoundTrip(l.request(ctx, j))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	status, want := l.answer(j, resp.Header)
	if resp.StatusCode != status || resp.ProtoAtLeast(2, 0) != l.origin.HTTP2 {
		return fmt.Errorf("%w: the reply is %s %s", errWrong, resp.Proto, resp.Status)
	}
	if err = expect(resp.Body, want); err == nil && sendings.Load() > 1 {
		err = errors.New("the client had to send it again")
	}
	return err
}

func (l *lane) request(ctx context.Context, j job) *http.Request {
	r, _ := http.NewRequestWithContext(ctx, j.kind.method(), fmt.Sprintf("https://%s/%d", l.host, j.id), nil) // the URL is sound
	r.Header.Set("Authorization", "Bearer "+strconv.Itoa(j.id))
	if j.kind == part {
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", j.from, j.size-1))
	}
	if j.kind.uploads() {
		// With no GetBody, the client cannot be the one who sends it twice.
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(l.content(j))), int64(j.size)
	}
	if j.kind == post && j.id%2 == 0 {
		r.Header.Set("Idempotency-Key", strconv.Itoa(j.id)) // tempts an http.Transport inside the proxy to repeat it
	}
	return r
}

// answer returns the status and the body that the client must get.
func (l *lane) answer(j job, header http.Header) (int, []byte) {
	switch j.kind {
	case put, post:
		return http.StatusCreated, nil
	case head:
		return http.StatusOK, nil
	case part:
		return http.StatusPartialContent, l.content(j)[j.from:]
	case fresh:
		j.offset, _ = strconv.Atoi(header.Get(offsetHeader)) // if it is missing, the body will not match
	}
	return http.StatusOK, l.content(j)
}
