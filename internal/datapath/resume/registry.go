package resume

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/http1"
	"github.com/tlsmedic/tlsmedic/internal/datapath/upstream"
)

// A layer goes to a container registry as an upload: a POST opens it, PATCH and PUT append to
// it, and the PUT's digest proves the whole (OCI distribution specification, "Pushing blobs").
// An append that broke is never just sent again. The registry is asked how much it has.

var (
	registryOpening = protocol{effect: effectUnknown, review: (*exchange).noteUpload, claims: func(x *exchange) bool {
		return x.call.Method == http.MethodPost && uploadsPath(x.call.URL.Path) == x.call.URL.Path
	}}
	registryLayer = protocol{effect: effectLayer, again: (*exchange).resumeLayer, review: (*exchange).reviewLayer, claims: func(x *exchange) bool {
		return (x.call.Method == http.MethodPatch || x.call.Method == http.MethodPut) && x.knownUpload().opener != ""
	}}
)

// uploadLife is far longer than a client pauses between the requests of one upload.
const uploadLife = 5 * time.Minute

// An uploadKey is an upload's address, which a registry chooses freely.
type uploadKey struct{ host, path string }

// An openUpload is what is known of one from its earlier requests.
type openUpload struct {
	// opener is where its repository opens uploads.
	opener string
	// unconfirmed is a whole layer that was resumed. A registry's count of its bytes
	// may be late or one too high, so it is kept until the digest has confirmed it.
	unconfirmed *upload
}

var uploadPattern = regexp.MustCompile(`^(.*/v2/.+/blobs/uploads/)[^/]*$`)

// uploadsPath returns where a repository opens its uploads, if path is that, or the usual address of one of them.
func uploadsPath(path string) string {
	if match := uploadPattern.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

func (x *exchange) knownUpload() openUpload {
	known, _ := x.healer.uploads.Get(uploadKey{x.route.Target.Host, x.call.URL.Path})
	known.opener = cmp.Or(known.opener, uploadsPath(x.call.URL.Path))
	return known
}

// noteUpload follows the Location by which an upload goes on.
func (x *exchange) noteUpload(reply *http.Response) error {
	to, err := x.locationOf(reply)
	if err != nil || reply.StatusCode != http.StatusAccepted || !strings.EqualFold(to.Hostname(), x.route.Target.Host) {
		return nil //nolint:nilerr // The client has the reply all the same.
	}
	next := openUpload{opener: x.knownUpload().opener}
	if l := x.layer; l != nil && l.start == 0 && l.stored > 0 {
		next.unconfirmed, x.upload = x.upload, nil
		time.AfterFunc(uploadLife, next.unconfirmed.forget)
	}
	x.healer.uploads.Put(uploadKey{x.route.Target.Host, to.Path}, next, uploadLife)
	return nil
}

func (x *exchange) locationOf(reply *http.Response) (*url.URL, error) {
	return (&url.URL{Scheme: "https", Host: x.call.Host, Path: x.call.URL.Path}).Parse(reply.Header.Get("Location"))
}

// reviewLayer has a layer sent again in a new upload if the registry refuses one that was resumed.
// It may also drop a cut upload only after it has told its size.
func (x *exchange) reviewLayer(reply *http.Response) error {
	refused := slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable}, reply.StatusCode)
	switch unconfirmed, l := x.knownUpload().unconfirmed, x.layer; {
	case l == nil && unconfirmed != nil && x.upload == nil && x.call.Method == http.MethodPut && refused:
		x.upload, x.layer, x.reached = unconfirmed, &layerUpload{spoilt: true}, reachedWhole
	case l != nil && refused && l.start == 0 && !l.fresh:
		l.spoilt = true
	case l != nil && reply.StatusCode == http.StatusRequestedRangeNotSatisfiable && l.start > 0: // It was still storing the broken request when it told its size.
	default:
		if unconfirmed != x.upload {
			unconfirmed.forget()
		}
		return x.noteUpload(reply)
	}
	return &mismatch{obstacle: inspect.ObstacleStatus, status: reply.StatusCode, passing: true}
}

// A layerUpload is the upload that takes the client's bytes.
type layerUpload struct {
	location string
	// start is the offset in the layer of the request's first byte, and stored how many of its bytes the upload has.
	start, stored int64
	// fresh says that the latest try began a new upload, and spoilt that the registry has refused one that was resumed.
	fresh, spoilt bool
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
	remedy, found := inspect.RemedyResumeUpload, false
	if !x.layer.spoilt {
		found, err = x.findUpload(length)
	}
	if x.layer.fresh = !found; err == nil && !found {
		remedy, err = inspect.RemedyNewUpload, x.openUpload()
	}
	if err != nil {
		return "", err
	}
	return remedy, x.send(x.restOfLayer(length), x.layer.stored, upstream.Own)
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
		x.progress(true)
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
	case x.layer.spoilt:
	case x.call.Method == http.MethodPut && (x.reached == reachedWhole || x.upload == nil): // It may have closed the old one.
		return &mismatch{obstacle: inspect.ObstacleEffect}
	case x.layer.start > 0: // The earlier parts went with the old one.
		return &mismatch{obstacle: inspect.ObstacleConditional}
	}
	reply, err := x.askRegistry(http.MethodPost, x.knownUpload().opener, upstream.Own)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusAccepted || reply.Header.Get("Location") == "" || !x.moveUpload(reply) {
		return wrongStatus(reply)
	}
	x.layer.stored = 0
	return nil
}

// moveUpload follows a reply's Location, unless that would take the client's credentials to another host.
func (x *exchange) moveUpload(reply *http.Response) bool {
	if reply.Header.Get("Location") == "" {
		return true
	}
	to, err := x.locationOf(reply)
	if err != nil || !strings.EqualFold(to.Hostname(), x.route.Target.Host) {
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
	a, err := x.start(req, 0, need, limited)
	if err != nil {
		x.attempt = a
		return nil, err
	}
	defer a.end()
	_, _ = io.CopyN(io.Discard, a, smallReply) // Only the connection's reuse depends on it.
	if busy(a.reply.StatusCode) {
		return nil, wrongStatus(a.reply)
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
	if req.Body = http.NoBody; req.ContentLength == 0 { // Any other than nil stands for what has been kept.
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
