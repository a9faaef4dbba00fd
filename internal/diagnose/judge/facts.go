package judge

import (
	"time"

	"github.com/tlsmedic/tlsmedic/dnscheck"
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// Facts are what happened. They hold no severity and no sentence.
type Facts struct {
	// Faults stand by themselves: a daemon's, a check's, or those that a run has handed over.
	Faults []inspect.Fault
	// Passed says that they are of a command which passed.
	Passed bool
	// Tries are the runs of a command so far.
	Tries []Try
}

// A Try is one run of a command.
type Try struct {
	ExitCode int
	// Interrupted says that a signal ended it, which explains the downloads that it dropped.
	Interrupted bool
	Ended       time.Time

	// Faults are those that the proxy saw, and Tunnels the latest that it relayed.
	Faults  []inspect.Fault
	Tunnels []inspect.Transfer
	Hosts   map[inspect.Target]Host

	Complaints []Complaint
	// Said holds the signs of all complaints, also those that have been forgotten.
	Said catalog.Sign
	// Spoke is when the command last wrote anything. Deaf says that what it wrote was not read.
	Spoke time.Time
	Deaf  bool

	// Programs are those that were seen to run. Sampled says that their sockets were looked at too.
	Programs []string
	Sampled  bool
	Bypasses []Bypass
	// JavaRouted says that every Java program was led to the proxy.
	JavaRouted bool
	// ErroredState is the path of an errored.tfstate that was written meanwhile, or "".
	ErroredState string
}

// A Complaint is one of the command's, and when it came.
type Complaint struct {
	catalog.Complaint
	Time time.Time
}

// A Host is what one try saw of a target, so that a fault can be compared with it.
type Host struct {
	// Asked is when it was first asked for. FirstWorked and LastWorked are of its handshakes that succeeded.
	Asked, FirstWorked, LastWorked time.Time
	// Named is when the command last wrote its name.
	Named       time.Time
	Connections int
	Bytes       int64
	// Whole is its latest transfer of some size that ended well, decrypted or not.
	Whole inspect.Transfer
	// Open counts its connections now, and MostOpen at their peak. FewestOpen is the least at which one of Failures came.
	Open, MostOpen       int
	Failures, FewestOpen int
	// Lookup is how long its slowest look-up took, which ended at LookedUp.
	Lookup   time.Duration
	LookedUp time.Time
	// DNS is the latest answer. It is filled in only if something went wrong.
	DNS              dnscheck.Answer
	WrongCertificate bool
	// ForItsRecord says that it was decrypted, and only for damage on record.
	ForItsRecord bool
}

// A Bypass is a connection of the command's that did not come through the proxy.
type Bypass struct {
	// Program is empty where only the command's words tell of it. Host is an address unless the name is known.
	Program string
	inspect.Target
	// Checked says that the destination was checked afterwards, and Fault what that found, if anything.
	Checked bool
	Fault   *inspect.Fault
}

// Flags are what the user has asked for.
type Flags struct {
	Intercept config.Interception
	// KeptTunnelled picks the hosts that no --intercept would get decrypted. Nil picks none.
	KeptTunnelled func(inspect.Target) bool
	// Decrypting says that the command starts on the ladder's top rung.
	Decrypting bool
	// Args is the command. It is only ever read, never shown.
	Args []string
	// Inputs says that a CI template has started it.
	Inputs bool
	// TrustVariables names the variables that replace some client's roots.
	TrustVariables string
}

func (f Flags) excludes(target inspect.Target) bool {
	return f.Intercept.Except.Match(target) || f.KeptTunnelled != nil && f.KeptTunnelled(target)
}

func (t *Try) failed() bool { return t.ExitCode != 0 }

// said reports whether the command gave any of these signs.
func (t *Try) said(s catalog.Sign) bool { return t.Said&s != 0 }

// lastAt reports whether the command ended soon after a moment.
func (t *Try) lastAt(moment time.Time) bool { return t.Ended.Sub(moment) < 2*nearby }

// varying returns the hosts that served both a right certificate and a wrong one.
func (t *Try) varying() []inspect.Target {
	return t.targets(func(h Host) bool { return h.WrongCertificate && !h.FirstWorked.IsZero() })
}
