package metrics

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// groupStart finds where a Pushgateway's URL begins to name a group.
var groupStart = regexp.MustCompile(`/metrics/job(@base64)?/`)

// groupURL completes what the user typed to the URL of a group.
func groupURL(gateway, machine string) (*url.URL, error) {
	gateway = strings.TrimSpace(gateway)
	if !strings.Contains(gateway, "://") {
		gateway = "http://" + gateway
	}
	u, err := url.Parse(gateway)
	// An "@" further on means a password with "/", "?" or "#" in it, whose start would be taken for the host.
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" ||
		strings.Contains(strings.ReplaceAll(u.Path, "@base64/", "")+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("push metrics: the URL is not like http://user:password@pushgateway:9091; percent-encode any @ / ? # or % in a password")
	}
	if groupStart.MatchString(u.Path) {
		return u, nil
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/metrics")+"/metrics/job/tlsmedic", ""
	if machine != "" {
		u.Path += "/instance/" + machine
	}
	return u, nil
}

// splitGroup returns where the gateway shows all its metrics, and the labels that it gives to the group's.
func splitGroup(group *url.URL) (page *url.URL, labels map[string]string) {
	end := groupStart.FindStringIndex(group.Path)[0] + len("/metrics")
	page = new(*group)
	page.Path, page.RawPath = group.Path[:end], ""
	labels = map[string]string{"instance": ""}
	for parts := strings.Split(group.Path[end+1:], "/"); len(parts) >= 2; parts = parts[2:] {
		name, encoded := strings.CutSuffix(parts[0], "@base64")
		labels[name] = parts[1]
		if encoded {
			value, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "=")) // The gateway refuses a bad one.
			labels[name] = string(value)
		}
	}
	return page, labels
}
