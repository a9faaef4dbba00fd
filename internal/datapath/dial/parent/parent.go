// Package parent speaks to the proxy that a network puts between tlsmedic and
// the world. No error from it holds the proxy's credentials.
package parent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// Target returns where proxy listens.
func Target(proxy *url.URL) inspect.Target {
	host, err := hostname.Normalize(proxy.Hostname())
	if err != nil {
		host = proxy.Hostname()
	}
	port, err := strconv.Atoi(proxy.Port())
	switch {
	case err == nil:
	case proxy.Scheme == "https":
		port = 443
	default:
		port = 80
	}
	return inspect.Target{Host: host, Port: port}
}

// Authorization returns the Proxy-Authorization value for proxy, or "" if its URL has no credentials.
func Authorization(proxy *url.URL) string {
	password, _ := proxy.User.Password()
	if proxy.User.Username() == "" && password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password))
}

// Secure returns conn itself for an http proxy, and TLS over it, verified
// against roots, for an https one. If it fails, the error is an [*Error] and
// the caller still closes conn.
func Secure(ctx context.Context, conn net.Conn, proxy *url.URL, roots *x509.CertPool) (net.Conn, error) {
	if proxy.Scheme != "https" {
		return conn, nil
	}
	secured := tls.Client(conn, &tls.Config{
		ServerName: Target(proxy).Host,
		RootCAs:    roots,
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
	})
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, unreachable(ctx, "TLS handshake", err)
	}
	return secured, nil
}

// Connect asks proxy, which conn is connected to, for a tunnel to target
// ("host:port"). The tunnel is conn itself for an http proxy. Any bytes of the
// tunnel that came with the reply are in early. Once Connect has returned, ctx
// has no hold on the tunnel. If it fails, the error is an [*Error] and the
// caller still closes conn.
func Connect(ctx context.Context, conn net.Conn, proxy *url.URL, target string, roots *x509.CertPool) (tunnel net.Conn, early []byte, err error) {
	if strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, nil, &Error{Cause: inspect.CauseOther, Detail: "the target is not a host and port"}
	}
	if tunnel, err = Secure(ctx, conn, proxy, roots); err != nil {
		return nil, nil, err
	}
	release := context.AfterFunc(ctx, func() { conn.SetDeadline(time.Unix(1, 0)) })
	resp, early, err := ask(tunnel, proxy, target)
	if !release() && err == nil {
		err = ctx.Err() // the deadline is set, or about to be, and has spoiled the tunnel
	}
	if err != nil {
		return nil, nil, unreachable(ctx, "CONNECT", err)
	}
	if resp.StatusCode/100 != 2 {
		return nil, nil, Refusal(resp, proxy)
	}
	return tunnel, early, nil
}

func ask(conn net.Conn, proxy *url.URL, target string) (*http.Response, []byte, error) {
	request := "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\nUser-Agent: tlsmedic\r\n"
	if login := Authorization(proxy); login != "" {
		request += "Proxy-Authorization: " + login + "\r\n"
	}
	if _, err := conn.Write([]byte(request + "\r\n")); err != nil {
		return nil, nil, err
	}
	return readReply(conn)
}
