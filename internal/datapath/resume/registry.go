package resume

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A layer goes to a container registry as an upload: a POST opens it, PATCH and PUT append to
// it, and the PUT's digest proves the whole (OCI distribution specification, "Pushing blobs").
// An append that broke is never just sent again. The registry is asked how much it has.

var uploadPattern = regexp.MustCompile(`^(.*/v2/.+/blobs/uploads/)[^/]+$`)

// uploadsPath returns where a repository opens its uploads, if path is one of them.
func uploadsPath(path string) string {
	if match := uploadPattern.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// A layerUpload is the upload that takes the client's bytes.
type layerUpload struct {
	location string
	// start is the offset in the layer of the request's first byte, and stored how many of its bytes the upload has.
	start, stored int64
}

// resumeLayer sends what the upload lacks or, if that is lost, sends it all in a new one.
func (x *exchange) resumeLayer() (inspect.Remedy, error) {
	if x.layer == nil {
		start, _, _ := strings.Cut(x.call.Header.Get("Content-Range"), "-")
		x.layer = &layerUpload{location: x.call.RequestURI}
		x.layer.start, _ = strconv.ParseInt(start, 10, 64) // With no range, it is the whole layer.
	}
	length, err := x.upload.complete()
	if err != nil {
		return "", err
	}
	remedy := inspect.RemedyResumeUpload
	found, err := x.findUpload(length)
	if err == nil && !found {
		remedy, err = inspect.RemedyNewUpload, x.openUpload()
	}
	if err != nil {
		return "", err
	}
	if err := x.send(x.restOfLayer(length), x.layer.stored, upstream.Own); err != nil {
		return "", err
	}
	if status := x.attempt.reply.StatusCode; status == http.StatusRequestedRangeNotSatisfiable {
		// It was still storing the broken request when it told its size.
		return "", &mismatch{inspect.ObstacleStatus, http.StatusServiceUnavailable}
	}
	return remedy, nil
}

// findUpload asks the registry how much it has, and reports whether the upload can go on from there.
func (x *exchange) findUpload(length int64) (bool, error) {
	reply, err := x.askRegistry(http.MethodGet, x.layer.location, upstream.New)
	if err != nil {
		return false, err
	}
	size, ok := uploadSize(reply.Header.Get("Range"))
	if x.upload == nil { // It only closes the upload.
		x.layer.start = size
	}
	stored := size - x.layer.start
	if reply.StatusCode != http.StatusNoContent || !ok || stored < 0 || stored > length || stored == length && x.call.Method == http.MethodPatch || !x.moveUpload(reply) {
		return false, nil
	}
	if stored > x.layer.stored {
		x.retries.progress(true)
		x.retries.fruitless = 1 // The faults so far still wait for their outcome.
	}
	x.layer.stored = stored
	return true, nil
}

// uploadSize reads "0-1023". Registries say "0-0" of an upload that is empty.
func uploadSize(header string) (int64, bool) {
	digits, ok := strings.CutPrefix(strings.TrimPrefix(header, "bytes="), "0-")
	last, err := strconv.ParseInt(digits, 10, 62)
	if last <= 0 {
		return 0, ok && err == nil
	}
	return last + 1, ok && err == nil
}

func (x *exchange) openUpload() error {
	switch {
	case x.call.Method == http.MethodPut && (x.reached == reachedWhole || x.upload == nil): // It may have closed the old one.
		return &mismatch{obstacle: inspect.ObstacleEffect}
	case x.layer.start > 0: // The earlier parts went with the old one.
		return &mismatch{obstacle: inspect.ObstacleConditional}
	}
	reply, err := x.askRegistry(http.MethodPost, uploadsPath(x.call.URL.Path), upstream.Own)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusAccepted || reply.Header.Get("Location") == "" || !x.moveUpload(reply) {
		return &mismatch{inspect.ObstacleStatus, reply.StatusCode}
	}
	x.layer.stored = 0
	return nil
}

// moveUpload follows a reply's Location, unless that would take the client's credentials to another host.
func (x *exchange) moveUpload(reply *http.Response) bool {
	if reply.Header.Get("Location") == "" {
		return true
	}
	base := &url.URL{Scheme: "https", Host: x.call.Host, Path: x.call.URL.Path}
	to, err := base.Parse(reply.Header.Get("Location"))
	if err != nil || !strings.EqualFold(to.Hostname(), base.Hostname()) {
		return false
	}
	x.layer.location = to.RequestURI()
	return true
}

// askRegistry sends a request of our own with the client's credentials, and returns the head of its reply.
func (x *exchange) askRegistry(method, target string, need upstream.Need) (*http.Response, error) {
	req := x.derive(method, target)
	req.Body, req.ContentLength = nil, 0
	if method == http.MethodPost {
		req.Header.Set("Content-Length", "0")
	}
	a, err := x.start(x.ctx, req, 0, need, limited)
	if err != nil {
		x.attempt = a
		return nil, err
	}
	defer a.end()
	_, _ = io.CopyN(io.Discard, a, smallReply) // Only the connection's reuse depends on it.
	if busy(a.reply.StatusCode) {
		return nil, &mismatch{inspect.ObstacleStatus, a.reply.StatusCode}
	}
	return a.reply, nil
}

// restOfLayer returns the client's request, for the bytes that the upload lacks.
func (x *exchange) restOfLayer(length int64) *http.Request {
	l, target := x.layer, x.layer.location
	if digest := x.call.URL.Query().Get("digest"); digest != "" && !strings.Contains(target, "digest=") {
		separator := "?"
		if strings.Contains(target, "?") {
			separator = "&"
		}
		target += separator + "digest=" + url.QueryEscape(digest)
	}
	req := x.derive(x.call.Method, target)
	req.ContentLength = length - l.stored
	req.Header.Set("Content-Length", strconv.FormatInt(req.ContentLength, 10))
	req.Header.Set("Content-Type", "application/octet-stream")
	if req.ContentLength == 0 {
		req.Body = nil
	} else if l.start+l.stored > 0 {
		req.Header.Set("Content-Range", fmt.Sprintf("%d-%d", l.start+l.stored, l.start+length-1))
	}
	return req
}

// derive returns the client's request with another method and target, and no word of its body.
func (x *exchange) derive(method, target string) *http.Request {
	req := x.call.Clone(x.ctx)
	req.Method, req.Trailer = method, nil
	http1.SetTarget(req, target)
	for _, name := range []string{"Content-Length", "Content-Range", "Content-Type", "Transfer-Encoding", "Trailer", "Expect"} {
		req.Header.Del(name)
	}
	return req
}
