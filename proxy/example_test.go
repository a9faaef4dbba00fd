package proxy_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/proxy"
)

type printer struct{}

func (printer) Observe(record inspect.Record) {
	switch r := record.(type) {
	case inspect.Finding:
		fmt.Println(r.Host, r.Summary)
	case inspect.Notice:
		fmt.Println(r.Reason+":", r.Detail)
	}
}

// A program can run the proxy itself, and point its own clients, or its children's HTTPS_PROXY, at the listener.
func Example() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := proxy.New(proxy.Config{
		Observers: []proxy.Observer{printer{}},
		AllowTo:   func(t inspect.Target) bool { return t.Host == "registry.test" },
	})
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()

	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})}}
	_, err = client.Get("https://elsewhere.test/")

	// Every record has been observed when Shutdown returns.
	fmt.Println(server.Shutdown(context.Background()), <-served, err != nil)
	// Output:
	// forbidden: elsewhere.test:443 is outside --allow-to
	// <nil> <nil> true
}
