package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
)

const (
	leaseID   = "5b1f6c0e-7d52-4c8a-9e33-0a4d2f81b6c7"
	stateSize = 48 << 10
)

var errStateLost = errors.New("the resource exists, but its state was not saved")

func lostState() incident {
	return incident{
		title: "An apply makes a resource, and then cannot save its state",
		story: "This Go client leases the state's blob and writes it, as Terraform's azurerm backend does. One bit of that upload flips. To run the apply again would make the resource twice.",
		play:  playLostState,
	}
}

func playLostState(ctx context.Context, s *scene) error {
	state := lab.Bytes(5, stateSize)
	newBlob := func(ip string) *stateBlob {
		blob := new(stateBlob)
		s.Site(blobHost, &lab.Origin{IP: ip, Handler: blob, Link: lab.Once(lab.FlipUp, stateSize)})
		return blob
	}

	blob := newBlob("203.0.113.50")
	s.attempt("Without tlsmedic", "")
	err := apply(ctx, s.direct, state)
	if !errors.Is(err, errStateLost) || blob.holdsUnlocked(state) {
		return errors.Join(errors.New("the state should have been lost"), err)
	}
	s.failure(err)

	blob = newBlob("203.0.113.51")
	s.attempt("With tlsmedic run --intercept deploy", "it sends that one write again, and not the apply")
	r, err := s.proxied(func(client *http.Client) error { return apply(ctx, client, state) }, blobHost)
	if err != nil || !blob.holdsUnlocked(state) {
		return errors.Join(errors.New("the proxy should have saved the state"), err)
	}
	s.success("applied once, the state is saved, and no lease is left")
	s.quote(func(w io.Writer) error { return render.Verdict(w, r, s.color) })
	return nil
}

// apply takes the lease, writes the state, and releases the lease even if that has failed.
func apply(ctx context.Context, client *http.Client, state []byte) error {
	put := func(query string, body []byte, header http.Header) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPut, "https://"+blobHost+"/state/prod.tfstate"+query, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = header
		header.Set("X-Ms-Version", "2023-11-03")
		_, err = do(client, request)
		return err
	}
	if err := put("?comp=lease", nil, http.Header{"X-Ms-Lease-Action": {"acquire"}, "X-Ms-Proposed-Lease-Id": {leaseID}, "X-Ms-Lease-Duration": {"-1"}}); err != nil {
		return err
	}
	err := put("", state, http.Header{"X-Ms-Blob-Type": {"BlockBlob"}, "X-Ms-Lease-Id": {leaseID}})
	if err != nil {
		err = fmt.Errorf("%w: %w", errStateLost, err)
	}
	return errors.Join(err, put("?comp=lease", nil, http.Header{"X-Ms-Lease-Action": {"release"}, "X-Ms-Lease-Id": {leaseID}}))
}

// A stateBlob takes a write only whole, and only from the holder of its lease.
type stateBlob struct {
	mu    sync.Mutex
	lease string
	data  []byte
}

func (b *stateBlob) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch action, proposed := r.Header.Get("X-Ms-Lease-Action"), r.Header.Get("X-Ms-Proposed-Lease-Id"); {
	case action == "acquire" && (b.lease == "" || b.lease == proposed):
		b.lease = proposed
	case b.lease == "" || b.lease != r.Header.Get("X-Ms-Lease-Id"):
		w.WriteHeader(http.StatusConflict)
	case action == "release":
		b.lease = ""
	default:
		b.data = body
	}
}

func (b *stateBlob) holdsUnlocked(state []byte) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lease == "" && bytes.Equal(b.data, state)
}
