//go:build deploys && linux

package applies

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const containerName = "state"

var (
	accountKey = base64.StdEncoding.EncodeToString(lab.Bytes(1, 64))
	accounts   atomic.Int32
)

// An account is an Azurite of its own, behind a front that has its public name and is at the end of a link.
type account struct {
	name string
	// direct reaches the container past the link, to see what is really there.
	direct *container.Client
	link   *lab.Link
	// faulty turns the random faults on.
	faulty atomic.Bool
	// wrong counts the wrong certificates that were shown.
	wrong atomic.Int32
	// spoil, if set, picks requests whose reply is damaged after Azurite has acted on them.
	spoil atomic.Pointer[func(*http.Request) bool]
}

func newAccount(t *testing.T) *account {
	number := accounts.Add(1)
	a := &account{name: fmt.Sprintf("account%d", number)}
	ip := fmt.Sprintf("127.0.1.%d", number)
	azurite := startAzurite(t, a.name, ip)

	key, err := container.NewSharedKeyCredential(a.name, accountKey)
	check(t, err)
	a.direct, err = container.NewClientWithSharedKeyCredential(azurite.JoinPath(a.name, containerName).String(), key, nil)
	check(t, err)
	_, err = a.direct.Create(t.Context(), nil)
	check(t, err)

	listener, err := net.Listen("tcp", ip+":443")
	check(t, err)
	a.link = lab.Planned(a.flips())
	world.ServeOn(listener, &lab.Origin{Handler: a.front(azurite), Link: a.link, TLS: a.certificates})
	world.DNS.Set(a.name+".blob.core.windows.net", lab.At(ip))
	return a
}

// flips spares no byte, not even those of a handshake. A link damages a connection
// in one direction only, so each of the two is struck twice as soon, half as often.
func (a *account) flips() func() lab.Fault {
	random := rand.New(rand.NewPCG(*seed, 1))
	return func() lab.Fault {
		if !a.faulty.Load() {
			return lab.Fault{}
		}
		return lab.Fault{Damage: []lab.Damage{lab.FlipDown, lab.FlipUp}[random.IntN(2)], After: int(random.ExpFloat64() * *meanRun / 2)}
	}
}

func (a *account) certificates(config *tls.Config) {
	right, wrong := world.Root.Issue(lab.StorageNames("blob")...), world.Root.Issue(lab.KeyVaultNames()...)
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(*seed, 2))
	// A resumed session would show no certificate at all.
	config.Certificates, config.SessionTicketsDisabled = nil, true
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if a.faulty.Load() && random.IntN(*wrongEvery) == 0 {
			a.wrong.Add(1)
			return &wrong, nil
		}
		return &right, nil
	}
}

// front passes a request on only when it has all of it, since Azure stores nothing of one that is cut short.
func (a *account) front(azurite *url.URL) http.Handler {
	forward := httputil.NewSingleHostReverseProxy(azurite)
	forward.Transport = &http.Transport{DisableCompression: true, DisableKeepAlives: true}
	forward.ErrorLog = log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r = r.WithContext(context.WithoutCancel(r.Context()))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if spoil := a.spoil.Load(); spoil == nil || !(*spoil)(r) {
			forward.ServeHTTP(w, r)
			return
		}
		forward.ServeHTTP(httptest.NewRecorder(), r)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			_, _ = conn.(*tls.Conn).NetConn().Write(append([]byte{23, 3, 3, 0, 200}, lab.Bytes(2, 200)...))
		}
	})
}

func startAzurite(t *testing.T, name, ip string) *url.URL {
	need(t, "azurite-blob")
	address := ip + ":10000"
	cmd := exec.Command("azurite-blob", "--blobHost", ip, "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir, cmd.Stderr = t.TempDir(), os.Stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "AZURITE_ACCOUNTS=" + name + ":" + accountKey}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lab.Eventually(lab.Within(t, 2*time.Minute), nil, func() error { return e2e.Listening(address) })
	return &url.URL{Scheme: "http", Host: address}
}

func (a *account) read(t *testing.T, blob string) []byte {
	reply, err := a.direct.NewBlobClient(blob).DownloadStream(t.Context(), nil)
	check(t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	check(t, err)
	return data
}
