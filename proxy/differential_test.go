package proxy

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// A message is an HTTP/1 request or reply, with all the oddities that some real client or server sends and another accepts.
type message struct {
	start   string
	fields  []string
	body    string
	chunked bool
	// toEnd says that only the end of the connection ends the body.
	toEnd          bool
	eol, extension string
	trailers       []string
}

func (m message) wire() string {
	text := m.start + m.eol
	for _, field := range m.fields {
		text += field + m.eol
	}
	text += m.eol
	if !m.chunked {
		return text + m.body
	}
	for chunk := range slices.Chunk([]byte(m.body), 3000) {
		text += fmt.Sprintf("%X%s%s%s%s", len(chunk), m.extension, m.eol, chunk, m.eol)
	}
	return text + "0" + m.eol + strings.Join(slices.Concat(m.trailers, []string{"", ""}), m.eol)
}

// readBack reads what m has become, and returns all that its recipient could act on.
func (m message) readBack(r *bufio.Reader) (seen []string) {
	line := func() string {
		text, _ := r.ReadString('\n')
		return strings.TrimRight(text, "\r\n")
	}
	take := func(n int64) string {
		data, _ := io.ReadAll(io.LimitReader(r, n))
		return string(data)
	}
	lines := func() {
		for text := line(); text != ""; text = line() {
			if !strings.HasPrefix(text, "Connection:") {
				seen = append(seen, text)
			}
		}
	}
	lines()
	switch {
	case m.toEnd:
		return append(seen, take(1<<20))
	case !m.chunked:
		return append(seen, take(int64(len(m.body))))
	}
	body := ""
	for {
		digits, _, _ := strings.Cut(line(), ";")
		size, _ := strconv.ParseInt(strings.TrimSpace(digits), 16, 64)
		if size == 0 {
			break
		}
		body += take(size) + line()
	}
	lines()
	return append(seen, body)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func oddMessage(random *rand.Rand, start string, fields ...string) message {
	m := message{start: start, fields: fields, eol: oneOf(random, "\r\n", "\r\n", "\n")}
	for range random.IntN(5) {
		m.fields = append(m.fields, oneOf(random,
			"Cookie: a=\x01b\x7f", "soapACTION: caf\xe9", "x-dup: 2", "X-Dup: 1", "X-Empty: ", "X Spaced: 1", "no colon",
			"Proxy-Authenticate: Basic", "X-Forwarded-For: 192.0.2.1", "X-Long: "+strings.Repeat("l", 9000), "Accept-Encoding: br",
		))
	}
	return m
}

func (m *message) giveBody(random *rand.Rand) {
	m.body = string(lab.Bytes(random.Uint64(), oneOf(random, 0, 2, 5000, 70000)))
	length := strconv.Itoa(len(m.body))
	framing := oneOf(random,
		[]string{"Content-Length: " + length}, []string{"content-length: 0" + length}, []string{"Content-Length: " + length + ", " + length},
		[]string{"Content-Length: " + length, "Content-Length: " + length},
		[]string{"Transfer-Encoding: chunked"}, []string{"Transfer-Encoding: Chunked"}, []string{"Transfer-Encoding: gzip, chunked"},
		[]string{"Transfer-Encoding: chunked", "Transfer-Encoding: chunked"},
	)
	m.fields, m.chunked = append(m.fields, framing...), strings.HasPrefix(framing[0], "Transfer")
	m.extension = oneOf(random, "", "", ";a=b", " ", ";"+strings.Repeat("e", 5000))
	m.trailers = oneOf(random, nil, []string{"sum: 1"}, []string{"X-Big: " + strings.Repeat("t", 5000), "B: 2"})
}

type oddExchange struct {
	method, target string
	request, reply message
	// interim comes before the reply, unless it is empty.
	interim   string
	halfClose bool
}

func newOddExchange(random *rand.Rand, host string) (x oddExchange) {
	x.method = oneOf(random, "GET", "GET", "HEAD", "POST", "PUT", "PROPFIND", "get")
	x.target = oneOf(random, slices.Concat(oddTargets, []string{"/", "/100%.txt", "/a b", "/%", "/?%"})...)
	x.request = oddMessage(random, x.method+" "+x.target+" HTTP/1.1", "Host: "+host)
	if x.method != "HEAD" && random.IntN(2) == 0 {
		x.request.giveBody(random)
	}
	x.halfClose = random.IntN(4) == 0
	x.interim = oneOf(random, "", "", "HTTP/1.1 103 Early Hints", "HTTP/1.1 102 Processing")

	status := oneOf(random, "HTTP/1.1 200 OK", "HTTP/1.1 200", "HTTP/1.1 404 Der Blob fehlt", "HTTP/1.0 200 OK", "HTTP/1.1 618 jwt:expired", "HTTP/1.1 304 Same", "ICY 200 OK")
	x.reply = oddMessage(random, status)
	switch random.IntN(6) {
	case 0:
		x.reply.toEnd, x.reply.body = true, "up to the end"
	case 1:
		x.reply.giveBody(random)
		x.reply.fields = append(x.reply.fields, oneOf(random, "Content-Length: many", "Content-Length : 7", "X-Bare: a\rb", "X-Huge: "+strings.Repeat("h", 70000)))
	default:
		x.reply.giveBody(random)
	}
	if x.method == "HEAD" || strings.Contains(status, "304") {
		x.reply.body, x.reply.chunked, x.reply.toEnd = "", false, false
	}
	return x
}

// serve answers one request, and passes what it got to requests.
func (x oddExchange) serve(conn net.Conn, requests chan<- []string) {
	reader := bufio.NewReader(conn)
	if _, err := reader.Peek(1); err != nil {
		return // It was a probe.
	}
	requests <- x.request.readBack(reader)
	if x.interim != "" {
		fmt.Fprint(conn, x.interim+"\r\nLink: </a>\r\n\r\n")
	}
	fmt.Fprint(conn, x.reply.wire())
	if !x.reply.toEnd {
		_, _ = io.Copy(io.Discard, reader)
	}
}

// ask sends the request, with base before its target, and returns what it got.
func (x oddExchange) ask(conn net.Conn, base string) (got []string) {
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(deadline / 2))
	fmt.Fprint(conn, strings.Replace(x.request.wire(), " ", " "+base, 1))
	if x.halfClose {
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	}
	reader := bufio.NewReader(conn)
	if x.interim != "" {
		got = message{}.readBack(reader)
	}
	return append(got, x.reply.readBack(reader)...)
}

// Whichever way an exchange takes, each side gets what it gets with no proxy, once, and nothing is called a fault.
func TestOddHTTPPassesAsItDoesDirect(t *testing.T) {
	t.Parallel()
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, true)
			x := newOddExchange(rand.New(rand.NewPCG(seed, 1)), w.HostPort(site))
			requests := make(chan []string, 16)
			config := &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}}
			w.DNS.Set(site, lab.At("127.0.0.1"))
			w.ServeTCP("127.0.0.1", func(tcp *net.TCPConn) {
				conn := secureIfAsked(tcp, config)
				defer conn.Close()
				x.serve(conn, requests)
			})

			wantReply := x.ask(must(w.Dial(t.Context(), netip.MustParseAddrPort(w.HostPort("127.0.0.1")))), "")
			wantRequest := <-requests
			if wantReply[len(wantReply)-1] != x.reply.body || wantRequest[len(wantRequest)-1] != x.request.body {
				t.Fatal("the exchange does not work direct")
			}
			for name, ask := range map[string]func() []string{
				"tunnelled": func() []string { conn, _, _ := w.connect(site, ""); return x.ask(conn, "") },
				"plain":     func() []string { return x.ask(must(net.Dial("tcp", w.proxy())), "http://"+w.HostPort(site)) },
				"decrypted": func() []string { return x.ask(w.dialTLS(), "") },
			} {
				if diff := cmp.Diff(wantReply, ask()); diff != "" {
					t.Fatalf("%s, the client got:\n%.2000s", name, diff)
				}
				if diff := cmp.Diff(wantRequest, <-requests); diff != "" {
					t.Fatalf("%s, the origin got:\n%.2000s", name, diff)
				}
			}
			w.wantFindings()
			if len(requests) > 0 {
				t.Error("a request was sent again")
			}
		})
	}
}

// secureIfAsked speaks TLS to a client that starts with a handshake.
func secureIfAsked(conn net.Conn, config *tls.Config) net.Conn {
	const handshakeRecord = 22
	first := make([]byte, 1)
	n, _ := conn.Read(first)
	conn = &replayed{conn, io.MultiReader(strings.NewReader(string(first[:n])), conn)}
	if first[0] == handshakeRecord {
		return tls.Server(conn, config)
	}
	return conn
}

type replayed struct {
	net.Conn
	reader io.Reader
}

func (r *replayed) Read(p []byte) (int, error) { return r.reader.Read(p) }

func TestConnectionFieldsStayOnTheirHop(t *testing.T) {
	const request = "Connection: X-Hop, Content-Length\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nProxy-Connection: keep-alive\r\nContent-Length: 2\r\n\r\nhi"
	eachScheme(t, echoHead, func(t *testing.T, conn net.Conn, target string) {
		replies := bufio.NewReader(conn)
		for _, method := range []string{"GET", "PUT"} {
			fmt.Fprint(conn, method+" "+target+hostLine+request)
			got := message{body: "map[Content-Length:[2]] hi"}.readBack(replies)
			if want := []string{"HTTP/1.1 200 Echo", "Proxy-Authenticate: Basic", "Content-Length: 26", "map[Content-Length:[2]] hi"}; !slices.Equal(got, want) {
				t.Errorf("%s: %q", method, got)
			}
		}
	})
}

func TestPlainRequestWithNoClearEndIsRefused(t *testing.T) {
	for _, fields := range []string{
		"Content-Length: 1\r\nContent-Length: 2", "Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding : chunked", "Transfer-Encoding: gzip",
	} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t, false)
			if _, _, resp := w.send("POST http://files.test/ HTTP/1.1\r\n" + fields + "\r\n\r\n"); resp.StatusCode != http.StatusBadRequest {
				t.Errorf("%q: %s", fields, resp.Status)
			}
		})
	}
}

// The client's next request may be for another host, and carry the proxy's login.
func TestPlainConnectionEndsWithAReplyThatCannotBeParsed(t *testing.T) {
	w := newWorld(t, false)
	heard := make(chan string, 1)
	w.DNS.Set(site, lab.At("127.0.0.1"))
	w.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
		reader := bufio.NewReader(conn)
		message{}.readBack(reader)
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
		more, _ := io.ReadAll(reader)
		heard <- string(more)
	})
	conn, _, resp := w.send("GET http://" + w.HostPort(site) + "/ HTTP/1.1\r\n\r\n")
	fmt.Fprint(conn, "GET http://other.test/ HTTP/1.1\r\nProxy-Authorization: SECRET\r\n\r\n")
	if more := <-heard; more != "" || resp.Header.Get("Connection") != "close" {
		t.Errorf("the origin then got %q, and the client %v", more, resp.Header)
	}
}

func TestOtherProtocolsInsideTLSPassUntouched(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ banner, request string }{
		"server first":     {banner: "* OK IMAP ready\r\n", request: "a LOGOUT\r\n"},
		"binary":           {request: "\x00\x01\x02"},
		"one word":         {request: "PING"},
		"CONNECT":          {request: "CONNECT a.test:443 HTTP/1.1\r\nhost: a.test\r\n\r\n\x16\x03"},
		"two lengths":      {request: "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"},
		"an enormous head": {request: "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("c", 100<<10) + "\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, true)
			config := &tls.Config{Certificates: []tls.Certificate{w.Root.Issue(site)}}
			w.DNS.Set(site, lab.At("127.0.0.1"))
			w.ServeTCP("127.0.0.1", func(tcp *net.TCPConn) {
				conn := tls.Server(tcp, config)
				defer conn.Close()
				fmt.Fprint(conn, c.banner)
				_, _ = io.CopyN(conn, conn, int64(len(c.request)))
			})
			conn := w.dialTLS()
			reader := bufio.NewReader(conn)
			must(reader.Peek(len(c.banner)))
			fmt.Fprint(conn, c.request)
			if got, err := io.ReadAll(reader); string(got) != c.banner+c.request || err != nil {
				t.Errorf("%.80q, %v", got, err)
			}
			conn.Close()
			w.wantFindings()
		})
	}
}
