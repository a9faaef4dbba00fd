package clients_test

import (
	"net"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
)

// On Windows and macOS, a client is given the CA unasked only if its hello shows that it reads the environment.
func TestHellosOfClientsThatReadTheEnvironment(t *testing.T) {
	for name, args := range map[string][]string{
		"curl":    nil,
		"python3": {"-c", "import sys, urllib.request as r; r.urlopen(sys.argv[1])"},
		"node":    {"-e", "fetch(process.argv[1])"},
		"java":    nil,
	} {
		t.Run(name, func(t *testing.T) {
			l, hellos := lab.Start(t), make(chan inspect.Hello, 8)
			l.ServeTCP("127.0.0.1", func(conn *net.TCPConn) {
				sent := make([]byte, 16<<10)
				n, _ := conn.Read(sent)
				hello, _ := inspect.ParseHello(sent[:n])
				hellos <- hello
			})
			j := &job{T: t, dir: t.TempDir()}
			program := e2e.Tool(t, name)
			if name == "java" {
				args = j.javaArgs()
			}
			output, _ := j.command(append(append([]string{program}, args...), l.URL("127.0.0.1", "/"))...)
			if len(hellos) == 0 || !provision.ReadsEnvironment(<-hellos) {
				t.Errorf("it is not recognised:\n%s", output)
			}
		})
	}
}
