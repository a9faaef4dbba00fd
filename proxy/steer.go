package proxy

import (
	"context"
	"slices"
	"time"
)

// steerBudget leaves a client with a handshake timeout of 10 s, as Terraform has, time to finish.
const steerBudget = 6 * time.Second

// steer sends the hello and holds the server's answer until the probe has judged it.
// If that leg is not sound, it replays the hello elsewhere, and takes a better one if it finds one.
func (c *connection) steer() {
	c.greet(c.leg)
	if !c.hold() {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, steerBudget-time.Since(c.greeted))
	defer cancel()
	c.mistrust = !c.leg.listening() && c.leg.misleads()
	search := &search{route: c.route, first: c.leg, try: c.replay}
	winner := search.rescue(ctx)
	if search.conclude(winner); winner != nil {
		c.leg = winner
	} else {
		c.culprits = search.culprits()
	}
}

// greet sends the client's bytes down l, with a probe beside them.
func (c *connection) greet(l *leg) {
	_, _ = l.conn.Write(c.sent) // The listener meets the same error.
	if picks(c.config.NoProbe, c.target) {
		return
	}
	l.probe = c.probeOf(l, c.spec)
	if slices.Contains(c.spec.ALPN, "h2") && !l.probe.askedForHTTP2() && c.decryptable() {
		c.probes.forget(l.probe)
		l.probe = c.probeOf(l, c.spec)
	}
}

// hold waits for the first leg, and reports whether a better one should be looked for.
func (c *connection) hold() bool {
	c.greeted = time.Now()
	if c.restraint != "" && !c.decryptable() {
		return false
	}
	timer := time.NewTimer(silence)
	defer timer.Stop()
	late := false
	select {
	case <-c.leg.spoke:
		c.leg.awaitVerdict(c.ctx)
	case <-timer.C:
		late = true
	}
	if c.restraint != "" {
		return false
	}
	if c.leg.symptom().Cause != "" || late {
		return true
	}
	if !c.leg.misleads() || c.spec.NoSNI { // Without a name, a server cannot pick the right certificate.
		return false
	}
	_, tolerated := c.memory.tolerated.get(c.target)
	return !tolerated
}

// replay is the search's work on one leg.
func (c *connection) replay(ctx context.Context, l *leg) {
	if l.conn == nil {
		if l.conn, l.first, l.err = c.dial(ctx, l.address); l.err != nil {
			return
		}
		l.listen(func() {})
		c.greet(l)
	}
	if l.awaitVerdict(ctx); l.seen == nil && c.mistrust && l.symptom().Cause == "" {
		l.seen = l.probe.wait(ctx) // Failing open is of no use where only a verified address will do.
	}
}
