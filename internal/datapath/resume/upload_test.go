package resume

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestUploadIsReplayedFromMemoryAndThenFromTheClient(t *testing.T) {
	var memory Memory
	u := newUpload(httptest.NewRequest(http.MethodPut, "/", strings.NewReader("0123456789")), &memory)
	first := u.start()
	if _, err := io.CopyN(io.Discard, first, 4); err != nil || u.stop() {
		t.Fatalf("four bytes count as the whole body: %v", err)
	}
	if n, err := first.Read(make([]byte, 4)); n > 0 || err == nil {
		t.Error("an attempt that is over still gets bytes")
	}
	if got, err := io.ReadAll(u.start()); string(got) != "0123456789" || err != nil || !u.stop() {
		t.Errorf("%q, %v", got, err)
	}
	if u.forget(); memory.used.Load() != 0 {
		t.Errorf("%d bytes were not given back", memory.used.Load())
	}
}

func TestUploadStillFlowsWhenMemoryIsSpent(t *testing.T) {
	var memory Memory
	memory.take(memoryLimit - 5)
	u := newUpload(httptest.NewRequest(http.MethodPut, "/", strings.NewReader("0123456789")), &memory)
	got, err := io.ReadAll(u.start())
	if lost, _ := u.state(); string(got) != "0123456789" || err != nil || !lost || memory.used.Load() != memoryLimit-5 {
		t.Errorf("%q, %v, lost %v, %d in use", got, err, lost, memory.used.Load())
	}
}
