// Package parent speaks to the proxy that a network puts between tlsmedic and
// the world. No error from it holds the proxy's credentials.
package parent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// A run names itself to a parent with runHeader. One that is tlsmedic answers with collectorHeader, and takes the run's records.
const (
	runHeader = "Tlsmedic-Run"
	// probeMark follows the run's name where the tunnel is no client's, so that such a parent counts nothing of it.
	probeMark       = "; probe"
	collectorHeader = "Tlsmedic-Collector"
)

// Config is what all parents have in common.
type Config struct {
	// Dial connects to a parent, by the context's deadline.
	Dial func(context.Context, inspect.Target) (net.Conn, error)
	// Roots verifies a parent that speaks TLS.
	Roots func() *x509.CertPool
	// Anonymous forbids logging in as the signed-in user.
	Anonymous bool
	// RunID, if not empty, goes with each CONNECT. OnCollector, if not nil, hears of each parent that takes the run's records.
	RunID       string
	OnCollector func(*url.URL)
}

// A Proxy is one HTTP or SOCKS parent. It remembers how that wants its login. Its errors are [*Error]s.
type Proxy struct {
	config Config
	url    *url.URL
	// patience is how long the parent has to take a connection.
	patience time.Duration

	identity *Identity
	// methods are the ways to log in, in the order to try them, and first is the one to begin with.
	methods  []method
	first    *atomic.Pointer[step]
	refusals *refusals
}

// defaultPatience allows for three lost SYNs.
const defaultPatience = 8 * time.Second

// New returns the parent at an http, https or SOCKS URL.
func New(address *url.URL, config Config) *Proxy {
	p := &Proxy{
		config: config, url: address, patience: defaultPatience,
		identity: &Identity{Host: Target(address).Host}, methods: methodsFor(address), first: new(atomic.Pointer[step]),
		refusals: newRefusals(),
	}
	p.first.Store(new(step))
	if password, _ := address.User.Password(); password != "" { // A name alone leaves the signed-in user to log in.
		p.identity.User = address.User
	} else if config.Anonymous {
		p.methods = p.methods[:1]
	}
	return p
}

// WithPatience returns the same parent, with that long to take a connection.
func (p Proxy) WithPatience(patience time.Duration) *Proxy {
	p.patience = patience
	return &p
}

// Target returns where proxy listens.
func Target(proxy *url.URL) inspect.Target {
	host, err := hostname.Normalize(proxy.Hostname())
	if err != nil {
		host = proxy.Hostname()
	}
	port, err := strconv.Atoi(proxy.Port())
	if err != nil {
		port = defaultPorts[proxy.Scheme]
	}
	return inspect.Target{Host: host, Port: port}
}

var defaultPorts = map[string]int{"http": 80, "https": 443, "socks4": 1080, "socks4a": 1080, "socks5": 1080, "socks5h": 1080, "quic": 8899}

// Authorization returns the Basic form of proxy's credentials, or "" if its URL has none.
func Authorization(proxy *url.URL) string {
	password, _ := proxy.User.Password()
	if proxy.User.Username() == "" && password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password))
}

// ForProbe returns p for a tunnel that is no client's.
func (p *Proxy) ForProbe() *Proxy {
	marked := *p
	if marked.config.RunID != "" {
		marked.config.RunID += probeMark
	}
	return &marked
}

// ParseRun splits what a run names itself with.
func ParseRun(header string) (id string, probe bool) { return strings.CutSuffix(header, probeMark) }

// Connect returns a tunnel to target ("host:port"), and any of its bytes that
// came with the parent's answer. Once it has returned, ctx has no hold on the tunnel.
func (p *Proxy) Connect(ctx context.Context, target string) (tunnel net.Conn, early []byte, err error) {
	if strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, nil, &Error{Cause: inspect.CauseOther, Detail: "the target is not a host and port"}
	}
	if p.identity.User != nil {
		defer p.refusals.awaitTrial(ctx, target)()
	}
	if refusal := p.refusals.standing(target); refusal != nil {
		return nil, nil, refusal
	}
	if IsSOCKS(p.url) {
		tunnel, err = p.connectSOCKS(ctx, target)
	} else {
		tunnel, early, err = p.connectHTTP(ctx, target)
	}
	p.refusals.note(target, err)
	return tunnel, early, err
}

func (p *Proxy) connectHTTP(ctx context.Context, target string) (tunnel net.Conn, early []byte, err error) {
	head := "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n"
	if p.config.RunID != "" {
		head += runHeader + ": " + p.config.RunID + "\r\nConnection: keep-alive, " + runHeader + "\r\n"
	}
	for at := *p.first.Load(); ; {
		c, err := p.open(ctx, at, target)
		if err != nil {
			return nil, nil, err
		}
		reply, err := c.connect(ctx, head)
		if err == nil && p.config.OnCollector != nil && reply.Header.Get(collectorHeader) != "" {
			p.config.OnCollector(p.url)
		}
		if err == nil && reply.StatusCode/100 == 2 {
			c.Accepted()
			return c.Conn, reply.rest, nil
		}
		c.Close()
		if err == nil {
			at, err = c.next(ctx, reply.Response)
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

// Forward returns a connection on which an HTTP parent takes plain requests for target.
func (p *Proxy) Forward(ctx context.Context, target string) (*Conn, error) {
	if refusal := p.refusals.standing(target); refusal != nil {
		return nil, refusal
	}
	c, err := p.open(ctx, *p.first.Load(), target)
	if err != nil || !c.awaitsChallenge() {
		return c, err
	}
	// NTLM's challenge is drawn with a HEAD, so that a large body need not be sent twice. No other
	// method will do: a parent that remembers a login by the client's address lets it through.
	_, challenged, err := c.begin(ctx, "HEAD http://"+target+"/ HTTP/1.1\r\nHost: "+target+"\r\n")
	if challenged {
		return c, nil
	}
	c.release()
	c.Close()
	if err != nil {
		return nil, err
	}
	// The parent may want a login for only some methods and paths. The request itself will tell, and draw the challenge.
	return p.open(ctx, c.step, target)
}

// Dial returns a connection, with TLS for an https parent.
func (p *Proxy) Dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	conn, err := p.config.Dial(ctx, Target(p.url))
	if err != nil {
		return nil, unreachable(ctx, "", err)
	}
	if p.url.Scheme != "https" {
		return conn, nil
	}
	secured := tls.Client(conn, &tls.Config{
		ServerName: Target(p.url).Host,
		RootCAs:    p.config.Roots(),
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
	})
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, unreachable(ctx, stepTLS, err)
	}
	return secured, nil
}

// Connect asks proxy, which conn is connected to, for a tunnel to target.
func Connect(ctx context.Context, conn net.Conn, proxy *url.URL, target string, roots *x509.CertPool) (tunnel net.Conn, early []byte, err error) {
	return New(proxy, Config{
		Dial:  func(context.Context, inspect.Target) (net.Conn, error) { return conn, nil },
		Roots: func() *x509.CertPool { return roots },
	}).Connect(ctx, target)
}
