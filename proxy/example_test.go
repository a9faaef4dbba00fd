package proxy_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/proxy"
)

type printer struct{}

func (printer) Observe(record inspect.Record) {
	if finding, ok := record.(inspect.Finding); ok {
		fmt.Println(finding.Host, finding.Summary)
	}
}

// A program can run the proxy itself, and point its children's HTTPS_PROXY at the listener.
func Example() {
	listener, err := net.Listen("tcp", "127.0.0.1:8899")
	if err != nil {
		log.Fatal(err)
	}
	server := proxy.New(proxy.Config{Observers: []proxy.Observer{printer{}}})
	go func() { log.Print(server.Serve(listener)) }()

	// When the children have finished:
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}
