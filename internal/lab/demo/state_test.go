package demo

import (
	"net/http"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func TestApplyCannotWritePastAnothersLease(t *testing.T) {
	l, state := lab.Start(t), []byte("state")
	for lease, wantSaved := range map[string]bool{"": true, leaseID: true, "another": false} {
		blob := &stateBlob{lease: lease}
		l.Site(blobHost, &lab.Origin{Handler: blob})
		err := apply(t.Context(), &http.Client{Transport: l.Direct()}, state)
		if (err == nil) != wantSaved || blob.holdsUnlocked(state) != wantSaved {
			t.Errorf("leased to %q: %v", lease, err)
		}
	}
}
