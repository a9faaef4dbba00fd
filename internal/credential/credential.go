// Package credential tells that a credential changed without keeping it. It
// takes keyed fingerprints of what a request presents, and recognises the calls
// that issue new credentials.
package credential

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// fingerprintSize is short enough to compare by eye, and two credentials share one once in 2^48.
	fingerprintSize = 6
	// headerLimit bounds the records that one request can cause. Real clients send one Authorization header.
	headerLimit = 4
)

// Presented returns the scheme and fingerprint of each credential in r's
// Authorization header and query. With no key it returns none.
func Presented(key []byte, r *http.Request) []inspect.Credential {
	if len(key) == 0 {
		return nil
	}
	var found []inspect.Credential
	add := func(scheme, secret string) {
		if secret == "" {
			return
		}
		c := inspect.Credential{Scheme: scheme, Fingerprint: fingerprint(key, scheme, secret)}
		if !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	headers := r.Header["Authorization"]
	for _, header := range headers[:min(len(headers), headerLimit)] {
		add(authorization(header))
	}
	if query := r.URL.RawQuery; query != "" {
		add("sigv4", accessKeyID(parameter(query, "X-Amz-Credential")))
		if parameter(query, "sv") != "" { // Many services have a "sig"; Azure's comes with a version.
			add("sas", parameter(query, "sig"))
		}
	}
	return found
}

// authorization returns the part of a header that stays the same for as long as the credential does.
func authorization(header string) (scheme, secret string) {
	name, rest, _ := strings.Cut(strings.TrimSpace(header), " ")
	rest = strings.TrimSpace(rest)
	switch strings.ToLower(name) {
	case "bearer", "token": // GitHub and Pulumi write "token"
		return "bearer", rest
	case "basic":
		return "basic", rest
	case "aws4-hmac-sha256", "aws4-ecdsa-p256-sha256":
		_, scope, _ := strings.Cut(rest, "Credential=")
		return "sigv4", accessKeyID(scope)
	case "sharedaccesssignature": // Service Bus and Event Hubs
		return "sas", parameter(rest, "sig")
	}
	return "", ""
}

// accessKeyID takes the ID from "ID/date/region/service/aws4_request".
func accessKeyID(scope string) string {
	if id, _, ok := strings.Cut(scope, "/"); ok {
		return id
	}
	return ""
}

// parameter returns the first value of name in a query or form. Unlike
// [url.ParseQuery] it allocates nothing for the other parameters, and it keeps
// a "+", which in a signature is base64 and not a space.
func parameter(query, name string) string {
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); strings.EqualFold(key, name) {
			if plain, err := url.PathUnescape(value); err == nil {
				return plain
			}
			return value
		}
	}
	return ""
}

func fingerprint(key []byte, scheme, secret string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(scheme + " " + secret))
	return hex.EncodeToString(mac.Sum(nil)[:fingerprintSize])
}
