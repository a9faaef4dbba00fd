package pac

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// fetchTimeout leaves a client the time to hear why the file did not come.
const fetchTimeout = 5 * time.Second

// errNotFetched marks a file whose server could not be reached, or did not give it.
var errNotFetched = errors.New("could not be fetched")

// OutOfReach reports whether an error of [File.Find] is one to expect on a network that the file is not meant for.
func OutOfReach(err error) bool { return errors.Is(err, errNotFetched) || errors.Is(err, errNoDNS) }

// A Network is what a PAC file and its script need of this machine.
type Network struct {
	// Lookup returns the addresses of a name or a literal.
	Lookup func(ctx context.Context, host string) []netip.Addr
	// Roots verifies an https server that holds the file.
	Roots func() *x509.CertPool
	// Own returns this machine's addresses, those of its default routes first. Nil means the system's.
	Own func() []netip.Addr
}

// ownAddresses leaves out link-local ones, which come and go with every container.
func ownAddresses() []netip.Addr {
	var own []netip.Addr
	add := func(ip net.IP) {
		if address, _ := netip.AddrFromSlice(ip); ip.IsGlobalUnicast() && !slices.Contains(own, address.Unmap()) {
			own = append(own, address.Unmap())
		}
	}
	// Connecting a UDP socket sends nothing, and picks the source address. These two are reserved for documentation.
	for _, far := range []string{"198.51.100.1:9", "[2001:db8::1]:9"} {
		if socket, err := net.Dial("udp", far); err == nil {
			add(socket.LocalAddr().(*net.UDPAddr).IP)
			socket.Close()
		}
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			add(network.IP)
		}
	}
	return own
}

// fetch uses no proxy, since the file is what would name one.
func (n Network) fetch(url string) ([]byte, error) {
	transport := &http.Transport{DialContext: n.dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: n.Roots()}}
	reply, err := (&http.Client{Transport: transport, Timeout: fetchTimeout}).Get(url)
	if err != nil {
		return nil, notFetched(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%w: %d %s", errNotFetched, reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(reply.Body, sizeLimit+1))
	if err != nil {
		return nil, notFetched(err)
	}
	return data, nil
}

// readFile allows for a file on a share: where that is out of reach, a read hangs or finds the whole folder gone.
func readFile(path string) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		if data, err = textfile.Read(path); err == nil {
			done <- nil
		} else if _, gone := os.Stat(filepath.Dir(path)); gone != nil {
			done <- fmt.Errorf("%w: %w", errNotFetched, err)
		} else {
			done <- fmt.Errorf("cannot be read: %w", err)
		}
	}()
	select {
	case err := <-done:
		return data, err
	case <-time.After(fetchTimeout):
		return nil, notFetched(context.DeadlineExceeded)
	}
}

func notFetched(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w within %v", errNotFetched, fetchTimeout)
	}
	return fmt.Errorf("%w: %s", errNotFetched, sanitize.Error(err))
}

// dial gives each address a share of the time.
func (n Network) dial(ctx context.Context, network, hostPort string) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(hostPort)
	addresses := n.Lookup(ctx, host)
	err = errors.New("its name has no address")
	for _, ip := range addresses {
		dialer := net.Dialer{Timeout: fetchTimeout / time.Duration(len(addresses))}
		if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip.String(), port)); err == nil {
			break
		}
	}
	return conn, err
}
