package machine

import (
	"slices"
	"strings"
)

// TrustVariables names the variables that are set and that replace some client's roots, or "".
func TrustVariables(getenv func(string) string) string {
	replacing := []string{
		"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "npm_config_cafile", "CARGO_HTTP_CAINFO", "SSL_CERT_FILE",
	}
	return strings.Join(slices.DeleteFunc(replacing, func(name string) bool { return getenv(name) == "" }), " or ")
}
