package judge

import (
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// The tests write a try as a list of facts. Unless one says otherwise, all happens at the moment that the command fails.

var end = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

const (
	large   = 1 << 20
	goSays  = "Error: local error: tls: bad record MAC\n"
	timeout = "Operation timed out after 60000 milliseconds"
	outage  = "failed to fetch https://a.test/index.yaml : 503 Service Unavailable"
	cutOff  = "transfer closed with 9 bytes remaining"
)

type fact func(*Try)

func tryOf(facts ...fact) Try {
	t := Try{ExitCode: 1, Ended: end, Hosts: map[inspect.Target]Host{}, Sampled: true}
	for _, add := range facts {
		add(&t)
	}
	return t
}

func at(host string) inspect.Target { return inspect.Target{Host: host + ".test", Port: 443} }

func passed(t *Try)      { t.ExitCode = 0 }
func interrupted(t *Try) { t.Interrupted = true }

func says(text string) fact { return said(0, text) }

func said(before time.Duration, text string) fact {
	return func(t *Try) {
		c := new(catalog.Scanner).Scan([]byte(text), func(name string) bool { _, ok := t.Hosts[inspect.Target{Host: name, Port: 443}]; return ok })
		t.Spoke, t.Said = end.Add(-before), t.Said|c.Sign
		if c.Sign != 0 {
			t.Complaints = append(t.Complaints, Complaint{c, t.Spoke})
		}
	}
}

func host(name string, edit func(*Host)) fact {
	return func(t *Try) {
		h := t.Hosts[at(name)]
		edit(&h)
		t.Hosts[at(name)] = h
	}
}

func worked(name string, before time.Duration) fact {
	return host(name, func(h *Host) { h.Connections, h.FirstWorked, h.LastWorked = 1, end.Add(-before), end.Add(-before) })
}

func tunnel(name string, received int64, edits ...func(*inspect.Transfer)) fact {
	transfer := inspect.Transfer{Time: end, Target: at(name), Address: "10.1.0.4", Received: received}
	for _, edit := range edits {
		edit(&transfer)
	}
	return func(t *Try) {
		t.Tunnels = append(t.Tunnels, transfer)
		host(name, func(h *Host) { h.Connections, h.Bytes = h.Connections+1, h.Bytes+received })(t)
	}
}

func dropped(t *inspect.Transfer)    { t.Dropped = true }
func earlier(t *inspect.Transfer)    { t.Time = t.Time.Add(-time.Hour) }
func uploaded(t *inspect.Transfer)   { t.Sent = large }
func reported(t *inspect.Transfer)   { t.End.Reported = true }
func byServer(t *inspect.Transfer)   { t.End.ByServer = true }
func quiet(t *inspect.Transfer)      { t.End.Quiet = time.Minute }
func waiting(t *inspect.Transfer)    { t.End.Waiting = true }
func unseen(t *inspect.Transfer)     { t.End.Unseen = true }
func alerted(t *inspect.Transfer)    { t.End.Alerted = true }
func objected(t *inspect.Transfer)   { t.End.Objected = true }
func afterIdle(t *inspect.Transfer)  { t.End.Idle = 5 * time.Minute }
func long(t *inspect.Transfer)       { t.End.Age = time.Minute }
func anonymous(t *inspect.Transfer)  { t.End.Anonymous = true }
func unverified(t *inspect.Transfer) { t.End.Undecrypted = inspect.UndecryptedUnverified }

func fault(name string, kind inspect.Kind, cause inspect.Cause, edits ...func(*inspect.Fault)) fact {
	f := inspect.Fault{Time: end, Target: at(name), Kind: kind, Evidence: inspect.Evidence{Cause: cause}}
	for _, edit := range edits {
		edit(&f)
	}
	return func(t *Try) {
		t.Faults = append(t.Faults, f)
		host(name, func(*Host) {})(t)
	}
}

func spared(f *inspect.Fault)  { f.Fate = inspect.Spared }
func wentOn(f *inspect.Fault)  { f.Fate = inspect.WentOn }
func longAgo(f *inspect.Fault) { f.Time = f.Time.Add(-time.Minute) }

func inTunnel(f *inspect.Fault) { f.Inferred, f.Evidence.Obstacle = true, inspect.ObstacleTunnel }

func because(reason inspect.Reason) func(*inspect.Fault) {
	return func(f *inspect.Fault) { f.Evidence.Reason = reason }
}

func stoppedBy(obstacle inspect.Obstacle) func(*inspect.Fault) {
	return func(f *inspect.Fault) { f.Evidence.Obstacle = obstacle }
}

func wentPast(b Bypass) fact { return func(t *Try) { t.Bypasses = append(t.Bypasses, b) } }
