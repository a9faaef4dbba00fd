// Package retry works out the command line with which a failed run should pass.
package retry

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/hostmemory"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/finding/stderrscan"
)

const (
	// reruns lets "--intercept auto" learn the three kinds of host that a build usually has: git, registry and storage.
	reruns = 3
	// hostLimit keeps the line short. Past it, "auto" finds the rest.
	hostLimit = 5
)

// A Change is what the findings of a failed run call for.
type Change struct {
	// Decrypt lists the hosts that were damaged in a tunnel, and Tunnel those that decrypting broke.
	Decrypt, Tunnel []string
	// Heal says that --observe-only held a remedy back.
	Heal bool
	// TrustCA says that a damaged host was tunnelled because its client reads only the system's trust store.
	TrustCA bool
	// Rerun says that a fault may pass by itself, or strike another host next.
	Rerun bool
}

// ChangeFor reads the findings of a failed run's last try. needsTunnel picks the hosts that no flag would get decrypted.
func ChangeFor(findings []inspect.Finding, intercept config.Interception, needsTunnel func(inspect.Target) bool) Change {
	var c Change
	// No flag promises more for a host where a decrypted transfer was tried again and again in vain.
	hopeless := map[inspect.Target]bool{}
	for _, f := range findings {
		if f.Evidence.Obstacle == inspect.ObstacleNoProgress || f.Evidence.Obstacle == inspect.ObstacleRetryTime {
			hopeless[f.Target] = true
		}
	}
	for _, f := range findings {
		switch obstacle := f.Evidence.Obstacle; {
		case f.Outcome == inspect.Healed, f.Severity == inspect.Info, hopeless[f.Target]:
		case f.Kind == inspect.CANotTrusted, obstacle == inspect.ObstacleNeedsTunnel:
			c.Tunnel = add(c.Tunnel, f.Target)
		case obstacle == inspect.ObstacleObserveOnly:
			c.Heal = true
		case hostmemory.IsDamage(f) && obstacle == inspect.ObstacleUntrustedCA:
			c.TrustCA = true
		case hostmemory.IsDamage(f) && obstacle == inspect.ObstacleTunnel:
			c.Rerun = true
			if !needsTunnel(f.Target) && !intercept.Except.Match(f.Target) && intercept.GroundFor(f.Target, false) != config.Listed {
				c.Decrypt = add(c.Decrypt, f.Target)
			}
		case stderrscan.Transient(f):
			c.Rerun = true
		}
	}
	c.Decrypt = slices.DeleteFunc(c.Decrypt, func(host string) bool { return slices.Contains(c.Tunnel, host) })
	return c
}

func add(hosts []string, target inspect.Target) []string {
	host := target.Host
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is6() {
		host = "[" + host + "]"
	}
	if slices.Contains(hosts, host) || len(hosts) == hostLimit {
		return hosts
	}
	return append(hosts, host)
}

// Apply returns the line with the change made, and reports whether that is another line.
func (c Change) Apply(line Line, intercept config.Interception) (changed Line, ok bool) {
	changed = line
	if c.Heal {
		changed = changed.set(Flag{Name: "observe-only", Value: "false", Switch: true})
	}
	if c.TrustCA {
		changed = changed.set(Flag{Name: "trust-ca", Value: "true", Switch: true})
	}
	if len(c.Decrypt) > 0 {
		hosts := c.Decrypt
		if !intercept.Auto {
			hosts = slices.Concat([]string{"auto"}, hosts)
		}
		changed = changed.extend("intercept", hosts...)
	}
	if len(c.Tunnel) > 0 {
		changed = changed.extend("no-intercept", c.Tunnel...)
	}
	if had, _ := strconv.Atoi(line.value("rerun")); c.Rerun && had == 0 {
		changed = changed.set(Flag{Name: "rerun", Value: strconv.Itoa(reruns)})
	}
	return changed, !slices.Equal(changed.Flags, line.Flags)
}
