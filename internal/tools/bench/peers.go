//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/elazarl/goproxy"
)

// goproxyCommand is the argument with which this program becomes bare goproxy, in a process of its own.
const goproxyCommand = "serve-goproxy"

// A contender is a proxy, and the way to make it listen on an address.
type contender struct {
	name string
	// program is empty if it is not installed.
	program    string
	tunnelOnly bool
	arguments  func(b *bench, address string, m mode) ([]string, error)
}

func (c contender) String() string { return c.name }

func peers() []contender {
	self, _ := os.Executable()
	return []contender{
		{name: "goproxy", program: self, arguments: goproxyArguments},
		{name: "squid", program: installed("squid", "/usr/sbin/squid"), arguments: squidArguments},
		{name: "tinyproxy", program: installed("tinyproxy"), arguments: tinyproxyArguments, tunnelOnly: true},
		{name: "mitmproxy", program: installed("mitmdump"), arguments: mitmproxyArguments},
	}
}

func (b *bench) tlsmedic() contender {
	return contender{name: "tlsmedic", program: b.binary, arguments: tlsmedicArguments}
}

func installed(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func tlsmedicArguments(b *bench, address string, m mode) ([]string, error) {
	state, err := os.MkdirTemp(b.dir, "state-")
	args := []string{"serve", "--listen", address, "--admin", "127.0.0.1:0", "--state-dir", state, "--ca-file", b.roots}
	if m == intercept {
		args = append(args, "--intercept", "all")
	}
	return args, err
}

func squidArguments(b *bench, address string, m mode) ([]string, error) {
	lines := []string{
		"http_access allow localhost", "cache deny all", "access_log none", "cache_log /dev/null", "pid_filename none",
		"max_filedescriptors 16384", "shutdown_lifetime 0 seconds",
		// It must send nothing to any other machine.
		"visible_hostname localhost", "dns_nameservers 127.0.0.1", "pinger_enable off",
	}
	port := "http_port " + address
	if m == intercept {
		generator := installed("/usr/lib/squid/security_file_certgen", "/usr/lib64/squid/security_file_certgen", "/usr/libexec/squid/security_file_certgen")
		if generator == "" {
			return nil, errors.New("this Squid was built without OpenSSL")
		}
		port += " ssl-bump generate-host-certificates=on dynamic_cert_mem_cache_size=8MB tls-cert=" + b.signer
		lines = append(lines, "sslcrtd_program "+generator, "tls_outgoing_options cafile="+b.roots, "ssl_bump bump all")
	}
	file, err := b.configure("squid.conf", append(lines, port)...)
	return []string{"-N", "-f", file}, err
}

func tinyproxyArguments(b *bench, address string, _ mode) ([]string, error) {
	host, port, _ := net.SplitHostPort(address)
	file, err := b.configure("tinyproxy.conf", "Port "+port, "Listen "+host, "LogLevel Critical", "Timeout 600", "MaxClients 10000")
	return []string{"-d", "-c", file}, err
}

func mitmproxyArguments(b *bench, address string, m mode) ([]string, error) {
	args := []string{"--quiet", "--mode", "regular@" + address, "--set", "confdir=" + filepath.Join(b.dir, "mitmproxy")}
	if m == tunnel {
		return append(args, "--ignore-hosts", ".*"), nil
	}
	return append(args, "--set", "stream_large_bodies=64k", "--set", "ssl_verify_upstream_trusted_ca="+b.roots), nil
}

func (b *bench) configure(name string, lines ...string) (string, error) {
	path := filepath.Join(b.dir, name)
	return path, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}

func goproxyArguments(b *bench, address string, m mode) ([]string, error) {
	return []string{goproxyCommand, address, string(m), b.roots, b.signer}, nil
}

// serveGoproxy runs the library at its best: quiet, with a warm pool, and signing only once.
func serveGoproxy(args []string) error {
	if len(args) != 4 {
		return fmt.Errorf("%s is for this program's own use", goproxyCommand)
	}
	server := goproxy.NewProxyHttpServer()
	server.Logger = log.New(io.Discard, "", 0)
	server.Tr.MaxIdleConnsPerHost = 64
	if mode(args[1]) == intercept {
		if err := decrypt(server, args[2], args[3]); err != nil {
			return err
		}
	}
	return http.ListenAndServe(args[0], server)
}

func decrypt(server *goproxy.ProxyHttpServer, rootsFile, signerFile string) error {
	roots, err := os.ReadFile(rootsFile)
	if err != nil {
		return err
	}
	server.Tr.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	server.Tr.TLSClientConfig.RootCAs.AppendCertsFromPEM(roots)

	signer, err := tls.LoadX509KeyPair(signerFile, signerFile)
	if err != nil {
		return err
	}
	leaf, err := goproxy.TLSConfigFromCA(&signer)(originHost, &goproxy.ProxyCtx{Proxy: server})
	action := goproxy.ConnectAction{Action: goproxy.ConnectMitm}
	action.TLSConfig = func(string, *goproxy.ProxyCtx) (*tls.Config, error) { return leaf, nil }
	server.OnRequest().HandleConnectFunc(func(target string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return &action, target })
	return err
}
