package proxy

import (
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// Signatures cover the path, the query and headers byte for byte, and net/http
// tidies all three. This file undoes that.

// anyOrigin fills the URL of a decrypted request. The link decides where that goes, and its Host is the client's.
const anyOrigin = "origin"

// rawPath returns the path of an incoming request as the client wrote it.
func rawPath(req *http.Request) string {
	path, _, _ := strings.Cut(req.RequestURI, "?")
	if _, rest, absolute := strings.Cut(path, "://"); absolute && !strings.HasPrefix(path, "/") {
		_, path, _ = strings.Cut(rest, "/")
		return "/" + path
	}
	return path
}

// methodsWithLength are the only ones for which net/http sends a length of zero.
var methodsWithLength = []string{http.MethodPost, http.MethodPut, http.MethodPatch}

// keepRequest makes an outgoing request carry path unchanged, and no User-Agent
// of Go's. A proxy wants the absolute form.
func keepRequest(out *http.Request, path string, absolute bool) {
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header["User-Agent"] = []string{""}
	}
	if out.Header.Get("Content-Length") == "0" && !slices.Contains(methodsWithLength, out.Method) {
		out.Header["content-length"] = []string{"0"} // Only this spelling gets past net/http.
	}
	switch {
	case !absolute && out.URL.EscapedPath() == path:
	case absolute || strings.HasPrefix(path, "//"): // Alone in Opaque, that would be taken for a host.
		out.URL.Opaque = "//" + out.Host + path
	default:
		out.URL.Opaque = path
	}
}

// forwardingHeaders are dropped by ReverseProxy as a gateway should. Here they are the client's own.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "Proxy-Authorization"}

// rewrite restores what ReverseProxy takes from a decrypted request.
func rewrite(r *httputil.ProxyRequest, target inspect.Target) {
	if r.Out.Host == "" { // HTTP/1.0 may name none, and HTTP/1.1 must.
		r.Out.Host = strings.TrimSuffix(target.HostPort(), ":443")
	}
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "https", anyOrigin, r.In.URL.RawQuery
	r.Out.Trailer = r.In.Trailer // The values arrive later.
	for _, name := range forwardingHeaders {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
	keepRequest(r.Out, rawPath(r.In), false)
}

// keepOutInventions stops net/http from adding reply headers that the origin did not send.
func keepOutInventions(header http.Header) {
	for _, name := range [...]string{"Date", "Content-Type", "Content-Length"} {
		if _, ok := header[name]; !ok {
			header[name] = nil
		}
	}
}
