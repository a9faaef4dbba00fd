package judge

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
)

// hostLimit keeps a line of flags short. Past it, "auto" finds the rest.
const hostLimit = 5

// A Change is what a failed try calls for in the flags.
type Change struct {
	// Decrypt lists the hosts that were damaged in a tunnel, and Tunnel those that decrypting broke.
	Decrypt, Tunnel []string
	// Deploy says that a deploy tool met such damage in a command that is not safe to repeat.
	Deploy bool
	// Heal says that --observe-only held a remedy back.
	Heal bool
	// TrustCA says that a damaged host was tunnelled because its client reads only the system's trust store.
	TrustCA bool
	// Rerun says that a fault may pass by itself, or strike another host next, and that the command is safe to repeat.
	Rerun bool
}

func changeFor(c *trial, flags Flags, repeatable bool) (change Change) {
	// No flag promises more for a host where a decrypted transfer was tried again and again in vain.
	hopeless := map[inspect.Target]bool{}
	for _, f := range c.faults {
		if f.Evidence.Obstacle == inspect.ObstacleNoProgress || f.Evidence.Obstacle == inspect.ObstacleRetryTime {
			hopeless[f.Target] = true
		}
	}
	for _, f := range c.faults {
		switch obstacle := f.Evidence.Obstacle; {
		case !reached(f), hopeless[f.Target], c.gotPast(f):
		case f.Kind == inspect.CANotTrusted, obstacle == inspect.ObstacleNeedsTunnel:
			change.Tunnel = add(change.Tunnel, f.Host)
		case obstacle == inspect.ObstacleObserveOnly:
			change.Heal = true
		case obstacle == inspect.ObstacleUntrustedCA:
			change.TrustCA = true
		case transient(f):
			change.Rerun = repeatable
			tunnelled := obstacle == inspect.ObstacleTunnel || f.Evidence.Reason == inspect.ReasonCertificateVaries
			if tunnelled && wantsDecrypting(f) && flags.Intercept.GroundFor(f.Target, false) != config.Listed {
				change.Decrypt = add(change.Decrypt, f.Host)
			}
		}
	}
	change.Decrypt = slices.DeleteFunc(change.Decrypt, func(host string) bool { return slices.Contains(change.Tunnel, host) })
	change.Deploy = len(change.Decrypt) > 0 && !repeatable && !flags.Intercept.Deploy && deployToolOf(c.try, flags) != ""
	return change
}

func add(hosts []string, host string) []string {
	if slices.Contains(hosts, host) || len(hosts) == hostLimit {
		return hosts
	}
	return append(hosts, host)
}
