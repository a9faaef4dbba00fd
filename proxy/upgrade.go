package proxy

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/tlsmedic/tlsmedic/internal/datapath/tunnel/relay"
)

func asksForUpgrade(header http.Header) bool {
	return httpguts.HeaderValuesContainsToken(header["Connection"], "Upgrade")
}

// switchProtocols passes a 101 on, and then bytes both ways until both sides have finished. It closes both.
// goproxy would do so only for a WebSocket, and both it and ReverseProxy would end a broken connection cleanly.
func (s *Server) switchProtocols(client net.Conn, reply *http.Response) (sent, received int64) {
	defer client.Close()
	defer reply.Body.Close()
	origin, ok := reply.Body.(io.ReadWriteCloser)
	if !ok { // It named no protocol.
		relay.Reset(client)
		return 0, 0
	}
	abort := func() {
		relay.Reset(client)
		origin.Close()
	}
	defer context.AfterFunc(s.ctx, abort)()
	pump := func(to io.Writer, from io.Reader) int64 {
		n, err := io.Copy(to, from)
		if err != nil {
			abort()
		} else if half, ok := to.(halfCloser); ok {
			_ = half.CloseWrite() // The other direction meets the same error.
		}
		return n
	}
	uploaded := make(chan int64)
	go func() { uploaded <- pump(origin, client) }()

	var head bytes.Buffer
	writeHead(&head, statusText(reply), reply.Header)
	received = pump(client, io.MultiReader(&head, origin))
	return <-uploaded, received
}

type halfCloser interface{ CloseWrite() error }

// behind returns the bytes that net/http had read past a request.
func behind(buffered *bufio.ReadWriter) []byte {
	data, _ := buffered.Peek(buffered.Reader.Buffered())
	return slices.Clone(data)
}
