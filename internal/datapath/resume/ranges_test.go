package resume

import (
	"fmt"
	"net/http"
	"testing"
)

func TestTakesRange(t *testing.T) {
	const sigV4 = "AWS4-HMAC-SHA256 Credential=AKIAORANGE/20260101/s3, SignedHeaders=host;%sx-amz-date, Signature=00"
	for req, want := range map[*http.Request]bool{
		requestOf("GET", "/orange?sig=range", "Authorization", "Bearer range"): true,
		requestOf("GET", "/", "Authorization", fmt.Sprintf(sigV4, "")):         true,
		requestOf("GET", "/?X-Amz-SignedHeaders=host"):                         true,
		requestOf("GET", "/", "Authorization", fmt.Sprintf(sigV4, "range;")):   false,
		requestOf("GET", "/?X-Goog-SignedHeaders=host%3Brange"):                false,
		requestOf("GET", "/", "Authorization", "SharedKey acct:c2ln"):          false,
		requestOf("GET", "/", "Signature-Input", `sig=("@path" "range")`):      false,
		requestOf("GET", "/?partNumber=2"):                                     false,
		requestOf("OPTIONS", "/"):                                              false,
	} {
		if takesRange(req) != want {
			t.Errorf("%s %v %v: want %v", req.Method, req.URL, req.Header, want)
		}
	}
}

func TestValidatorOf(t *testing.T) {
	const now, old = "Thu, 01 Jan 2026 12:00:00 GMT", "Thu, 01 Jan 2026 11:00:00 GMT"
	for _, c := range []struct {
		header http.Header
		want   validator
	}{
		{headerOf("ETag", `"a"`), strongETag},
		{headerOf("ETag", "0x8DC4"), strongETag},
		{headerOf("ETag", `""`), noValidator},
		{headerOf("ETag", `""`, "Last-Modified", old, "Date", now), dateValidator},
		{headerOf("ETag", `W/"a"`, "Last-Modified", old, "Date", now), noValidator},
		{headerOf("Last-Modified", old, "Date", now), dateValidator},
		{headerOf("Last-Modified", now, "Date", now), noValidator},
		{headerOf("Last-Modified", old), noValidator},
		{headerOf("ETag", `"695653b0-12d687"`, "Last-Modified", old), dateValidator},      // nginx
		{headerOf("ETag", `"695653b0-12d687"`), dateValidator},                            // the same, behind a cache that drops the date
		{headerOf("ETag", `"12d687-647517e784c05"`, "Last-Modified", old), dateValidator}, // Apache
		{headerOf("ETag", `"8058c7c97bdc1:0"`, "Last-Modified", old), dateValidator},      // IIS
		{headerOf("ETag", `"t86mk0qglj"`, "Last-Modified", old), dateValidator},           // Caddy
		{headerOf("ETag", `"9b2cf535f27731c974343645a3985328-12"`, "Last-Modified", old), strongETag},
	} {
		if got := validatorOf(c.header, 1234567); got != c.want {
			t.Errorf("%v: %d, want %d", c.header, got, c.want)
		}
	}
}

func TestContinues(t *testing.T) {
	first := &http.Response{StatusCode: http.StatusOK, ContentLength: 100, Header: headerOf("ETag", `"a"`, "Last-Modified", "then", "X-Amz-Version-Id", "1")}
	partial := func(length int64, headers ...string) *http.Response {
		return &http.Response{StatusCode: http.StatusPartialContent, ContentLength: length, Header: headerOf(headers...)}
	}
	for next, want := range map[*http.Response]bool{
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/100"):                             true,
		partial(-1, "ETag", `"a"`, "Content-Range", "bytes 40-99/100"):                             false,
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/100", "X-Amz-Version-Id", "1"):    true,
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/100", "X-Amz-Version-Id", "2"):    false,
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/100", "Last-Modified", "later"):   false,
		partial(60, "ETag", `"b"`, "Content-Range", "bytes 40-99/100"):                             false,
		partial(60, "Content-Range", "bytes 40-99/100"):                                            false,
		partial(61, "ETag", `"a"`, "Content-Range", "bytes 39-99/100"):                             false,
		partial(61, "ETag", `"a"`, "Content-Range", "bytes 40-99/100"):                             false,
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/101"):                             false,
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/*"):                               false,
		partial(60, "ETag", `"a"`, "Content-Range", "bytes 40-99/100", "Content-Encoding", "gzip"): false,
		first: false,
	} {
		if continues(first, next, span{40, 99, 100}) != want {
			t.Errorf("%d, %d bytes, %v: want %v", next.StatusCode, next.ContentLength, next.Header, want)
		}
	}
}

// What is accepted lies inside its total, and reads back the same.
func FuzzParseContentRange(f *testing.F) {
	for _, seed := range []string{"bytes 0-499/1234", "bytes */10", "bytes 5-4/10", "bytes -1-2/3", "bytes 0-9223372036854775807/9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s, ok := parseContentRange(value)
		again, _ := parseContentRange(fmt.Sprintf("bytes %d-%d/%d", s.first, s.last, s.total))
		if ok && (s.first < 0 || s.first > s.last || s.last >= s.total || again != s) {
			t.Errorf("%q: %+v", value, s)
		}
	})
}
