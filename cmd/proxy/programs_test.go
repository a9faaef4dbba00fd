package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func printenvMain() { fmt.Println(strings.Join(os.Environ(), "\n")) }

// fetchMain is a client that obeys the environment on every system. It prints a text, or the size of anything else.
func fetchMain() {
	roots := x509.NewCertPool()
	bundle, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	roots.AppendCertsFromPEM(bundle)
	client := http.Client{Transport: &http.Transport{Proxy: requireProxy, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for _, address := range os.Args[1:] {
		if err := fetch(&client, address); err != nil {
			fmt.Fprintln(os.Stderr, "fetch:", err)
			os.Exit(3)
		}
	}
}

// requireProxy keeps the lab's names away from the system's resolver.
func requireProxy(r *http.Request) (*url.URL, error) {
	proxy, err := http.ProxyFromEnvironment(r)
	if proxy == nil && r.URL.Hostname() != "127.0.0.1" {
		return nil, errors.New("no proxy is set")
	}
	return proxy, err
}

func fetch(client *http.Client, address string) error {
	resp, err := client.Get(address)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode != http.StatusOK:
		return errors.New(resp.Status)
	case bytes.Equal(body, lab.Bytes(1, 2<<20)):
		body = []byte("the whole file")
	}
	fmt.Printf("%s\n", body)
	return nil
}
