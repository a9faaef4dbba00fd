package dnscheck

import (
	"context"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// getentLimit bounds the processes that a flood of names can start.
const getentLimit = 16

// A lookupFunc is shaped like [net.Resolver.LookupNetIP].
type lookupFunc func(ctx context.Context, network, name string) ([]netip.Addr, error)

// A nameService reaches the modules of nsswitch.conf(5), which a static binary cannot load, through getent(1).
type nameService struct {
	modules *watched[[]string]
	running *semaphore.Weighted
	getent  func(ctx context.Context, name string) []netip.Addr
	builtIn lookupFunc
}

func newNameService(path string, getent func(context.Context, string) []netip.Addr, builtIn lookupFunc) nameService {
	return nameService{watchFile(path, parseNSSwitch), semaphore.NewWeighted(getentLimit), getent, builtIn}
}

func (n nameService) needed(name string) bool {
	return needsModule(n.modules.get(time.Now(), false), name)
}

// lookup leaves a failure to Go's own resolver, since getent does not say why it found nothing.
func (n nameService) lookup(ctx context.Context, network, name string) ([]netip.Addr, error) {
	if n.needed(name) && n.running.Acquire(ctx, 1) == nil {
		addresses := n.getent(ctx, name)
		n.running.Release(1)
		if len(addresses) > 0 {
			return addresses, nil
		}
	}
	return n.builtIn(ctx, network, name)
}

// parseNSSwitch returns the modules of the "hosts" line, without their [STATUS=action] rules.
func parseNSSwitch(text string) []string {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if database, modules, _ := strings.Cut(line, ":"); strings.TrimSpace(database) == "hosts" {
			return slices.DeleteFunc(strings.Fields(modules), func(word string) bool { return strings.ContainsAny(word, "[=]") })
		}
	}
	return nil
}

// needsModule reports whether a module that Go's resolver lacks may know name.
// The ones that most desktops have answer for few names, so that the rest start no process.
func needsModule(modules []string, name string) bool {
	name = strings.TrimSuffix(name, ".")
	return slices.ContainsFunc(modules, func(module string) bool {
		switch {
		case module == "files", module == "dns":
			return false
		case strings.HasPrefix(module, "mdns") && strings.HasSuffix(module, "_minimal"):
			return under(name, "local")
		case module == "mymachines":
			return !strings.Contains(name, ".")
		case module == "myhostname":
			own, _ := os.Hostname()
			return !strings.Contains(name, ".") || under(name, "localdomain") || strings.EqualFold(name, own)
		}
		return true
	})
}

func getent(ctx context.Context, name string) []netip.Addr {
	out, _ := exec.CommandContext(ctx, "getent", "--", "ahosts", name).Output() // A failure prints no address.
	return parseGetent(string(out))
}

// parseGetent reads lines such as "10.0.0.7 STREAM name".
func parseGetent(text string) (addresses []netip.Addr) {
	for line := range strings.Lines(text) {
		first, _, _ := strings.Cut(line, " ")
		if address, err := netip.ParseAddr(first); err == nil {
			addresses = appendNew(addresses, addressLimit, address)
		}
	}
	return addresses
}
