//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const distantHost = "distant.test"

// A distantWork is what curl does across the link, once direct with no damage, and once under "run".
type distantWork struct {
	name, label string
	intercept   bool
	// clients each fetch size bytes. The link flips a bit in every mean bytes, unless that is 0.
	clients, size, mean int
}

func (w distantWork) String() string { return w.name }

var distantWorks = []distantWork{
	{"clean", "a download of 64 MiB, no damage", true, 1, 64 << 20, 0},
	{"rare", "the same, a flip in every 10 MB", true, 1, 64 << 20, 10e6},
	{"often", "the same, a flip in every 1 MB", true, 1, 64 << 20, 1e6},
	{"parallel", "30 downloads of 1 MiB at once", true, 30, 1 << 20, 0},
	{"first", "a first request on a port other than 443, tunnel", false, 1, 1, 0},
	{"first-intercepted", "the same, intercepting", true, 1, 1, 0},
}

func (b *bench) distantTimes(ctx context.Context) error {
	works, err := pick(distantWorks, b.only)
	if err != nil {
		return err
	}
	b.lab.DNS.Set(distantHost, lab.At(farAddress.String()))
	// Direct, curl loads the system's roots too.
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	bundle := filepath.Join(b.dir, "bundle.pem")
	if err := os.WriteFile(bundle, append(system, b.lab.Root.PEM()...), 0o600); err != nil {
		return err
	}
	rows, port := []string{fmt.Sprintf("at %v and %.0f Mbit/s\tdirect\tunder run\tmultiple\trange", roundTrip, bitsPerSecond/1e6)}, uint16(8443)
	for _, w := range works {
		var direct, proxied, multiples []float64
		for round := range b.rounds {
			var link *lab.Link
			if w.mean > 0 {
				link = lab.Random(uint64(round), lab.FlipDown, w.mean)
			}
			port += 2
			without, err := b.timeCurl(ctx, w, port, nil, bundle, nil)
			if err != nil {
				return err
			}
			run := []string{b.binary, "run", "--dns", b.lab.DNS.Addr}
			if w.intercept {
				run = append(run, "--intercept", "all")
			}
			with, err := b.timeCurl(ctx, w, port+1, link, bundle, append(run, "--"))
			if err != nil {
				return err
			}
			direct, proxied, multiples = append(direct, without), append(proxied, with), append(multiples, with/without)
		}
		rows = append(rows, fmt.Sprintf("%s\t%.3f s\t%.3f s\t%.2f\t%.2f–%.2f", w.label, median(direct), median(proxied), median(multiples), slices.Min(multiples), slices.Max(multiples)))
	}
	b.table(rows)
	return nil
}

// timeCurl returns the seconds from the start of the first client to the end of the last.
func (b *bench) timeCurl(ctx context.Context, w distantWork, port uint16, link *lab.Link, bundle string, prefix []string) (float64, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(nearAddress, port).String())
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	b.lab.ServeOn(listener, &lab.Origin{Certificate: b.lab.Root.Issue(distantHost), Handler: lab.File(lab.Bytes(1, b.shrunk(w.size))), HTTP2: true, Link: link})
	script := fmt.Sprintf(`start=$(date +%%s%%N); seq %d | xargs -P 0 -I{} curl -sSf -o /dev/null --resolve %s:%d:%s https://%[2]s:%[3]d/; echo $(($(date +%%s%%N) - start))`,
		w.clients, distantHost, port, farAddress)
	cmd := b.command(ctx, append(prefix, "sh", "-ec", script)...)
	cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+bundle)
	var said strings.Builder
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("%s: %w: %s", w.label, err, &said)
	}
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	return time.Duration(nanoseconds).Seconds(), err
}
