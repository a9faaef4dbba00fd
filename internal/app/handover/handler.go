package handover

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

const (
	// One address may be a NAT with a whole fleet behind it, whose runs end together.
	senderBurst = 500
	senderRate  = 20 // a second
	senderLimit = 4096
	// smallBody fits an ordinary run. Larger ones get a smaller share of the budget, so that they cannot shut it out.
	smallBody = 64 << 10
	// decoderLimit is how many bodies become records at once.
	decoderLimit = 2
	// receiveTimeout is longer than a sender waits.
	receiveTimeout = 3 * time.Second
)

// An admission bounds the work and the memory that handovers can take.
type admission struct {
	senders  *lru.Cache[netip.Addr, *rate.Limiter]
	memory   *budget.Budget
	decoders *semaphore.Weighted
}

func newAdmission(memory *budget.Budget) *admission {
	senders, _ := lru.New[netip.Addr, *rate.Limiter](senderLimit) // It fails only for a size below 1.
	return &admission{senders, memory, semaphore.NewWeighted(decoderLimit)}
}

func (a *admission) allows(sender netip.Addr) bool {
	limiter, ok := a.senders.Get(sender)
	if !ok {
		limiter = rate.NewLimiter(senderRate, senderBurst)
		a.senders.Add(sender, limiter)
	}
	return limiter.Allow()
}

// claim waits for the memory of a connection and its body. Unless that fails, the caller must call release.
func (a *admission) claim(ctx context.Context, size int64) (release func(), ok bool) {
	if !a.memory.Admit() {
		return nil, false
	}
	share := budget.Overdraft
	if size > smallBody {
		share = budget.Half
	}
	if !budget.Await(ctx, func() bool { return a.memory.Take(size, share) }) {
		a.memory.Leave()
		return nil, false
	}
	return func() { a.memory.Add(-size); a.memory.Leave() }, true
}

// ServeHTTP takes a handover. The proxy has already applied its rules on who may connect.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	deadline := time.Now().Add(receiveTimeout)
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // Only a test's recorder has none.
	ctx, cancel := context.WithDeadline(req.Context(), deadline)
	defer cancel()
	w.Header().Set("Connection", "close")
	status, err := r.receive(ctx, req)
	if err != nil {
		http.Error(w, err.Error(), status)
		return
	}
	w.WriteHeader(status)
}

func (r *Receiver) receive(ctx context.Context, req *http.Request) (status int, err error) {
	peer, _ := netip.ParseAddrPort(req.RemoteAddr)
	sender := peer.Addr().Unmap()
	switch {
	case req.Method != http.MethodPost || req.URL.Path != path:
		return http.StatusBadRequest, errors.New("this is a proxy: set HTTPS_PROXY to this address. The live page is on the admin listener")
	case req.Header.Get("Content-Type") != contentType:
		// A web page cannot send this type to another origin without asking first.
		return http.StatusUnsupportedMediaType, errors.New("a handover has the type " + contentType)
	case req.Header.Get("Origin") != "":
		return http.StatusForbidden, errors.New("a web page cannot hand records over")
	case req.ContentLength < 0:
		return http.StatusLengthRequired, errors.New("a handover needs a Content-Length")
	case req.ContentLength > bodyLimit:
		return http.StatusRequestEntityTooLarge, errTooLarge
	case !r.admission.allows(sender):
		return http.StatusTooManyRequests, errors.New("too many handovers from this address")
	}

	clear(req.Header) // Its fields could take more than a connection is counted for.
	release, ok := r.admission.claim(ctx, req.ContentLength)
	if !ok {
		return http.StatusServiceUnavailable, errors.New("too many handovers at once")
	}
	defer release()
	body := make([]byte, req.ContentLength)
	if _, err := io.ReadFull(req.Body, body); err != nil {
		return http.StatusBadRequest, errors.New("the body did not arrive whole")
	}

	// A body that has arrived is counted even if its sender stops waiting.
	_ = r.admission.decoders.Acquire(context.Background(), 1)
	defer r.admission.decoders.Release(1)
	m, err := decode(body)
	if err == nil {
		err = m.vet(time.Now())
	}
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge, err
	case err != nil:
		return http.StatusBadRequest, err
	}
	r.take(m, address(sender.String()))
	return http.StatusNoContent, nil
}
