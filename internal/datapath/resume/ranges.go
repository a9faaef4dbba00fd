package resume

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// dateMargin is how much older than the reply a Last-Modified date must be to
// tell versions apart, whatever the origin's clocks (RFC 9110, section 8.8.2.2).
const dateMargin = time.Minute

// A span is the bytes first to last, both included, of a body of total bytes.
type span struct{ first, last, total int64 }

// parseContentRange reads "bytes 0-499/1234" (RFC 9110, section 14.4). An unknown total will not do.
func parseContentRange(value string) (s span, ok bool) {
	rest, ok := strings.CutPrefix(value, "bytes ")
	first, rest, _ := strings.Cut(rest, "-")
	last, total, _ := strings.Cut(rest, "/")
	number := func(digits string) int64 {
		n, err := strconv.ParseUint(digits, 10, 63)
		ok = ok && err == nil
		return int64(n)
	}
	s = span{number(first), number(last), number(total)}
	return s, ok && s.first <= s.last && s.last < s.total
}

// spanOf returns which part of its resource a reply holds, if that is known.
func spanOf(reply *http.Response) (span, bool) {
	switch reply.StatusCode {
	case http.StatusOK:
		return span{0, reply.ContentLength - 1, reply.ContentLength}, reply.ContentLength > 0
	case http.StatusPartialContent:
		s, ok := parseContentRange(reply.Header.Get("Content-Range"))
		return s, ok && (reply.ContentLength < 0 || reply.ContentLength == s.last-s.first+1)
	}
	return span{}, false
}

// A validator is what tells one version of a resource from the next.
type validator int

const (
	noValidator   validator = iota
	dateValidator           // strong by the letter, but copies keep dates, so a hash check is better
	strongETag
)

// versionFields all change with the content, on the origins that send them. Some keep an ETag that does not.
var versionFields = []string{
	"Last-Modified", "X-Amz-Version-Id", "X-Ms-Version-Id", "X-Ms-Creation-Time", "X-Goog-Generation", "X-Oss-Version-Id",
	"X-Bz-File-Id", "Docker-Content-Digest", "Repr-Digest", "X-Checksum-Sha256", "X-Checksum-Sha1",
}

// validatorOf takes an ETag with no quotes, as Azure sends to anonymous clients, for a strong one. Size is the resource's.
func validatorOf(header http.Header, size int64) validator {
	modified, undated := http.ParseTime(header.Get("Last-Modified"))
	switch etag := header.Get("Etag"); {
	case strings.HasPrefix(strings.ToUpper(etag), "W/"):
		return noValidator
	case spellsDate(etag, modified, size):
		return dateValidator
	case hasETag(header):
		return strongETag
	}
	date, err := http.ParseTime(header.Get("Date"))
	if undated != nil || err != nil || date.Sub(modified) < dateMargin {
		return noValidator
	}
	return dateValidator
}

func hasETag(header http.Header) bool { return strings.Trim(header.Get("Etag"), `" `) != "" }

// iisETag is a file's time, with its bytes reversed, and a counter of the server's.
var iisETag = regexp.MustCompile(`^"[0-9a-f]{8,16}:[0-9a-f]{1,8}"$`)

// spellsDate reports whether an ETag is made from a file's date or size and not its content, as
// those of nginx, Apache, IIS and Caddy are. Two reproducible builds can share such a tag.
func spellsDate(etag string, modified time.Time, size int64) bool {
	parts := strings.FieldsFunc(etag, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, part := range parts {
		for _, base := range []int{10, 16, 36} {
			digits, endsInSize := part, false
			if base == 36 { // Caddy writes the size right behind the date.
				digits, endsInSize = strings.CutSuffix(part, strconv.FormatInt(size, base))
			}
			n, err := strconv.ParseInt(digits, base, 64)
			// The date is in seconds, or their thousandths, millionths or billionths.
			seconds := []int64{n, n / 1e3, n / 1e6, n / 1e9}
			if err == nil && (n == size && len(parts) > 1 && !endsInSize || slices.Contains(seconds, modified.Unix())) {
				return true
			}
		}
	}
	return iisETag.MatchString(etag)
}

// takesRange reports whether req stays valid, and means the same, with another Range.
func takesRange(req *http.Request) bool {
	authorization := strings.ToLower(req.Header.Get("Authorization"))
	if req.Method != http.MethodGet || strings.HasPrefix(authorization, "sharedkey") {
		return false // Azure signs Range even when there is none.
	}
	// These list the headers that a signature covers.
	lists := []string{req.Header.Get("Signature-Input"), req.Header.Get("Signature")}
	if _, list, ok := strings.Cut(authorization, "headers="); ok {
		lists = append(lists, list)
	}
	for pair := range strings.SplitSeq(strings.ToLower(req.URL.RawQuery), "&") {
		switch name, value, _ := strings.Cut(pair, "="); {
		case name == "partnumber":
			return false // S3 refuses it beside a Range.
		case name == "srh" || strings.HasSuffix(name, "signedheaders"):
			lists = append(lists, value)
		}
	}
	return !strings.Contains(strings.ToLower(strings.Join(lists, " ")), "range")
}

// withRange returns req asking for s. The range is closed, because Azure ignores an open one.
func withRange(req *http.Request, s span) *http.Request {
	ranged := *req
	ranged.Header = req.Header.Clone()
	name := "Range"
	if req.Header.Get("X-Ms-Range") != "" {
		name = "X-Ms-Range" // It overrides Range.
	}
	ranged.Header.Set(name, fmt.Sprintf("bytes=%d-%d", s.first, s.last))
	return &ranged
}

// continues reports whether next holds exactly the span want of the version that first came from. Origins
// ignore If-Range too often to leave this to them, and only a length shows that the body is what the head claims.
func continues(first, next *http.Response, want span) bool {
	got, ok := spanOf(next)
	validator := "Etag"
	if !hasETag(first.Header) {
		validator = "Last-Modified"
	}
	return ok && got == want && next.StatusCode == http.StatusPartialContent && next.ContentLength > 0 &&
		agree(first, next, "Etag", validator, "Content-Encoding") && !contradict(first, next, versionFields...)
}

// repeats reports whether next claims to be the same reply as first, and marks its end as
// well as that did. It may have a length that first lacked, as from a cache that has filled since.
func repeats(first, next *http.Response) bool {
	return first.StatusCode == next.StatusCode && (first.ContentLength < 0 || first.ContentLength == next.ContentLength) &&
		(closeDelimited(first) || !closeDelimited(next)) && !contradict(first, next, versionFields...) &&
		opaqueTag(first) == opaqueTag(next) && agree(first, next, "Last-Modified", "Content-Encoding", "Content-Range", "Content-Md5", "Content-Type")
}

// opaqueTag is for the weak comparison of ETags (RFC 9110, section 8.8.3.2). Apache's is weak for a file's first second.
func opaqueTag(reply *http.Response) string {
	return strings.TrimPrefix(reply.Header.Get("Etag"), "W/")
}

// contradict reports whether both replies have one of the fields, with different values.
func contradict(a, b *http.Response, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return a.Header.Get(name) != "" && b.Header.Get(name) != "" && !agree(a, b, name)
	})
}

func closeDelimited(reply *http.Response) bool {
	return reply.ContentLength < 0 && reply.ProtoMajor == 1 && len(reply.TransferEncoding) == 0
}

func agree(a, b *http.Response, names ...string) bool {
	for _, name := range names {
		if a.Header.Get(name) != b.Header.Get(name) {
			return false
		}
	}
	return true
}
