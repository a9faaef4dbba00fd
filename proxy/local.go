package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"time"
)

// localTimeout bounds a request for the proxy itself, unless its handler sets other deadlines.
const localTimeout = 30 * time.Second

// local serves a request that is addressed to the proxy itself. It is the connection's last.
func (c *clientConn) local(req *http.Request) {
	refused := c.server.vet(req, c.client)
	if refused == nil && c.server.config.Local == nil {
		refused = c.server.refuse(http.StatusBadRequest, "bad_request", errNotProxyRequest.Error())
	}
	if refused != nil {
		c.refuse(refused)
		return
	}
	c.conn.SetDeadline(time.Now().Add(localTimeout))
	req.RemoteAddr, req.Body = c.conn.RemoteAddr().String(), cmp.Or[io.ReadCloser](req.Body, http.NoBody)
	w := &localReply{conn: c.conn, header: http.Header{}, status: http.StatusOK}
	c.server.config.Local.ServeHTTP(w, req)

	reply := http.Response{StatusCode: w.status, ProtoMajor: 1, ProtoMinor: 1, Header: w.header, Close: true, ContentLength: int64(w.body.Len()), Body: io.NopCloser(&w.body)}
	out := bufio.NewWriter(c.conn)
	if reply.Write(out) == nil && out.Flush() == nil {
		linger(c.conn)
	}
}

// A localReply is sent whole, once its handler has returned.
type localReply struct {
	conn   net.Conn
	header http.Header
	status int
	body   bytes.Buffer
}

func (w *localReply) Header() http.Header                { return w.header }
func (w *localReply) WriteHeader(status int)             { w.status = status }
func (w *localReply) Write(p []byte) (int, error)        { return w.body.Write(p) }
func (w *localReply) SetReadDeadline(t time.Time) error  { return w.conn.SetReadDeadline(t) }
func (w *localReply) SetWriteDeadline(t time.Time) error { return w.conn.SetWriteDeadline(t) }
