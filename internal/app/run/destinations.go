package run

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// CheckWritable tells before a long command whether path can be written after it. It leaves the file as it is.
func CheckWritable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		file, err := os.CreateTemp(filepath.Dir(path), ".tlsmedic-*")
		if errors.Is(err, os.ErrNotExist) {
			return errors.New("its folder does not exist; make it first")
		} else if err != nil {
			return fmt.Errorf("%w; choose a folder that you can write to", textfile.Cause(err))
		}
		file.Close()
		return os.Remove(file.Name())
	case info.IsDir():
		return errors.New("it is a folder; name a file")
	case info.Mode().IsRegular():
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("%w; choose a file that you can write to", textfile.Cause(err))
		}
		return file.Close()
	}
	return nil
}

// CheckPushURL returns typed if it can name a Pushgateway. Its error never repeats it.
func CheckPushURL(typed string) (string, error) {
	_, err := parseURL(typed, "http://pushgateway:9091")
	return typed, err
}

// ParseReportTo reads the proxy address of a "serve". It returns nil for "". Its error never repeats typed.
func ParseReportTo(typed string) (*url.URL, error) {
	u, err := parseURL(typed, "http://tlsmedic.ci:"+defaultProxyPort)
	if u != nil && u.Port() == "" && u.Scheme == "http" {
		u.Host = net.JoinHostPort(u.Hostname(), defaultProxyPort)
	}
	return u, err
}

// defaultProxyPort is that of "serve".
const defaultProxyPort = "8899"

func parseURL(typed, example string) (*url.URL, error) {
	if typed == "" {
		return nil, nil
	}
	if !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	u, err := url.Parse(typed)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("give a URL such as " + example + ", and percent-encode any @ / ? # or % in a password")
	}
	return u, nil
}

// RemoveStale takes an earlier run's report away, which would pass for this one's if that were killed.
func RemoveStale(path string) {
	if info, err := os.Lstat(path); err == nil && (!info.Mode().IsRegular() || os.Remove(path) != nil) {
		_ = os.Truncate(path, 0) // It is a link, or is mounted.
	}
}
