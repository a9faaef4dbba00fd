package resume

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// upgrade hands the connection over to the reply's body.
func (x *exchange) upgrade() *http.Response {
	x.settle(inspect.RemedyResend, "", "")
	reply := *x.attempt.reply
	if conn, ok := reply.Body.(io.ReadWriteCloser); ok {
		reply.Body = &upgraded{ReadWriteCloser: conn, exchange: x}
	} else {
		x.close() // The origin named no protocol, and the caller will refuse that.
	}
	return &reply
}

// upgraded is a connection that has left HTTP. Nothing on it is ever repeated.
type upgraded struct {
	io.ReadWriteCloser
	exchange *exchange
	once     sync.Once
}

func (u *upgraded) CloseWrite() error {
	if half, ok := u.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close reports damage, if that is what ended the connection.
func (u *upgraded) Close() error {
	u.once.Do(func() {
		x := u.exchange
		if failure := x.attempt.link.Failure(); failure != nil && inspect.Classify(failure).Damaged() {
			x.settle("", x.noteFault(failure, 0, 0), "")
		}
		x.close()
	})
	return nil
}
