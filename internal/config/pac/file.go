package pac

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// maxAge is how long a copy is used on one network, and retryPause how long a failure to get one stands.
	maxAge     = 5 * time.Minute
	retryPause = 10 * time.Second
	// networkPoll spares a burst of requests a look at the interfaces for each.
	networkPoll = time.Second
)

// A File is a PAC file on disk or on a server. It is read when first needed,
// and again when it is old or this machine's addresses have changed.
type File struct {
	// One of path and url is set.
	path    string
	url     *url.URL
	network Network

	mu sync.Mutex
	// script is the last good copy, and failure says why the last read gave none.
	script  *script
	failure error
	expires time.Time
	// loading is closed when the read under way ends. It is nil between reads.
	loading   chan struct{}
	addresses []netip.Addr
	looked    time.Time
}

// schemeless matches what may be a URL, and so may hold a password or a token: a host with a dot or a login, then a path.
var schemeless = regexp.MustCompile(`^\w[^/\\]*[.@][^/\\]*/|\?`)

// New returns the file at location: a path, or an http, https or file URL. Its errors never repeat location.
func New(location string, network Network) (*File, error) {
	if network.Own == nil {
		network.Own = ownAddresses
	}
	if scheme, rest, _ := strings.Cut(location, ":"); strings.EqualFold(scheme, "file") {
		return &File{path: filePath(strings.TrimPrefix(rest, "//")), network: network}, nil
	}
	if !strings.Contains(location, "://") {
		if _, err := os.Stat(location); err != nil && schemeless.MatchString(location) {
			return nil, errors.New("there is no such file; if it is a URL, write http:// or https:// before it")
		}
		return &File{path: location, network: network}, nil
	}
	address, err := url.Parse(location)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("give a path, or a URL such as http://wpad.example.com/proxy.pac")
	}
	return &File{url: address, network: network}, nil
}

// filePath takes what follows "file://". Windows writes "/C:/a", "C:\a" or, for a share, "server/a".
func filePath(rest string) string {
	if plain, err := url.PathUnescape(rest); err == nil {
		rest = plain
	}
	if local, ok := strings.CutPrefix(rest, "localhost/"); ok {
		rest = "/" + local
	}
	switch bare := strings.TrimPrefix(rest, "/"); {
	case strings.HasSuffix(filepath.VolumeName(bare), ":"):
		rest = bare
	case bare == rest:
		rest = "//" + rest
	}
	return filepath.FromSlash(rest)
}

// String names the file. It leaves out a URL's path, which may hold a token.
func (f *File) String() string {
	if f.url != nil {
		return "the PAC file at " + f.url.Scheme + "://" + f.url.Host
	}
	return "the PAC file " + f.path
}

// Check reads a file that is on disk now, so that a mistake in it shows at the start.
func (f *File) Check() error {
	if f.url != nil {
		return nil
	}
	_, err := f.current(context.Background())
	return f.named(err)
}

// An Answer is what a script says of a target.
type Answer struct {
	// Text is such as "PROXY a:3128; DIRECT".
	Text string
	// Stale, if not nil, says why an old copy of the file had to give it.
	Stale error
}

// Find asks the script about a target. Its errors name the file.
func (f *File) Find(ctx context.Context, scheme string, target inspect.Target) (answer Answer, err error) {
	script, err := f.current(ctx)
	if script == nil {
		return Answer{}, f.named(err)
	}
	answer.Stale = f.named(err)
	// Like browsers for https, it shows no path.
	authority := strings.TrimSuffix(target.HostPort(), map[string]string{"http": ":80", "https": ":443"}[scheme])
	answer.Text, err = script.find(ctx, scheme+"://"+authority+"/", target.Host)
	return answer, f.named(err)
}

func (f *File) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %w", f, err)
}

// current returns the last good copy, if any, and the last read's failure. It waits for a read only if there is no copy for this network.
func (f *File) current(ctx context.Context) (*script, error) {
	if loading := f.refresh(); loading != nil {
		select {
		case <-loading:
		case <-ctx.Done():
			return nil, notFetched(ctx.Err())
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.script, f.failure
}

// refresh starts a read if one is due, and returns what the caller must wait for, if anything.
func (f *File) refresh() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.loading == nil && now.Sub(f.looked) >= networkPoll {
		if addresses := f.network.Own(); !slices.Equal(addresses, f.addresses) {
			f.addresses, f.expires = addresses, time.Time{}
		}
		f.looked = now
	}
	if f.loading == nil && !now.Before(f.expires) {
		f.loading = make(chan struct{})
		go f.reload()
	}
	if f.script == nil || f.expires.IsZero() {
		return f.loading
	}
	return nil
}

func (f *File) reload() {
	script, err := f.load()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure, f.expires = err, time.Now().Add(retryPause)
	if err == nil {
		f.script, f.expires = script, time.Now().Add(maxAge)
	} else if f.script != nil { // Its top level runs again, since that may have looked at the network.
		f.script = newScript(f.script.program, f.network)
	}
	close(f.loading)
	f.loading = nil
}

func (f *File) load() (*script, error) {
	if f.url != nil {
		data, err := f.network.fetch(f.url.String())
		if err != nil {
			return nil, err
		}
		script, err := compile(data, f.network)
		if errors.Is(err, errWebPage) { // A hotel's portal answers for every URL.
			err = fmt.Errorf("%w: what came %w", errNotFetched, err)
		}
		return script, err
	}
	data, err := readFile(f.path)
	if err != nil {
		return nil, err
	}
	return compile(data, f.network)
}
