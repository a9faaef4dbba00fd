package resume

import (
	"bytes"
	"errors"
	"io"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// heldLimit is the most of one reply or request that is held. A larger one passes unhealed.
const heldLimit = 4 << 30

// holdWhole reads a reply that differs each time to its end, after start, so that the request can be sent again if it breaks.
func (x *exchange) holdWhole(reply *Reply, start []byte) error {
	held := budget.NewSpool(x.config.Budget, heldLimit)
	buffer := x.config.Budget.Borrow(reply.ContentLength)
	defer x.config.Budget.Return(buffer)
	var err error
	for data := start; ; {
		if held.Append(data) != nil {
			reply.Body = x.passOn(reply, held, bytes.Clone(data))
			return nil
		}
		if errors.Is(err, io.EOF) {
			reply.Body = x.release(reply, held)
			return nil
		} else if err != nil {
			held.Close()
			return err
		}
		var n int
		n, err = x.attempt.Read(buffer)
		data = buffer[:n]
	}
}

// A heldBody gives the client what a spool holds, and then the end of the origin's reply.
type heldBody struct {
	io.Reader
	held *budget.Spool
	rest *body
}

// release returns the body of a reply that has been held to its end.
func (x *exchange) release(reply *Reply, held *budget.Spool) io.ReadCloser {
	return x.heldBody(reply, held, nil)
}

// passOn returns the body of a reply that can be held no further. Unheld is what did not fit.
func (x *exchange) passOn(reply *Reply, held *budget.Spool, unheld []byte) io.ReadCloser {
	x.unheld = true
	return x.heldBody(reply, held, unheld)
}

func (x *exchange) heldBody(reply *Reply, held *budget.Spool, unheld []byte) io.ReadCloser {
	rest := x.newBody(reply)
	rest.at.length = -1 // Its start has been read already.
	return &heldBody{io.MultiReader(held.Drain(), bytes.NewReader(unheld), rest), held, rest}
}

func (b *heldBody) Close() error {
	b.held.Close()
	return b.rest.Close()
}
