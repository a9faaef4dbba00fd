package resume

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

func TestUploadIsReplayedFromWhatWasKeptAndThenFromTheClient(t *testing.T) {
	memory := budget.New(1 << 20)
	u := newUpload(httptest.NewRequest(http.MethodPut, "/", strings.NewReader("0123456789")), effectReplace, memory)
	first := u.start(0)
	if _, err := io.CopyN(io.Discard, first, 4); err != nil || u.stop() {
		t.Fatalf("four bytes count as the whole body: %v", err)
	}
	if n, err := first.Read(make([]byte, 4)); n > 0 || err == nil {
		t.Error("an attempt that is over still gets bytes")
	}
	if got, err := io.ReadAll(u.start(2)); string(got) != "23456789" || err != nil || !u.stop() {
		t.Errorf("%q, %v", got, err)
	}
	u.forget()
	if memory.Used() != 0 {
		t.Errorf("%d bytes were not given back", memory.Used())
	}
}

func TestUploadStillFlowsWhenMemoryIsSpent(t *testing.T) {
	u := newUpload(httptest.NewRequest(http.MethodPost, "/", strings.NewReader("0123456789")), effectUnknown, budget.New(8))
	got, err := io.ReadAll(u.start(0))
	if lost, _ := u.state(); string(got) != "0123456789" || err != nil || !lost {
		t.Errorf("%q, %v, lost %v", got, err, lost)
	}
}
