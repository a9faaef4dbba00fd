package probe

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/dial"
	"github.com/tlsmedic/tlsmedic/internal/datapath/tlswire"
	"github.com/tlsmedic/tlsmedic/internal/datapath/ttl"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/experiment"
)

const (
	// resultLife lets a client that retries in a loop cost a server one set of experiments a minute.
	resultLife = time.Minute
	// experimentLimit bounds those under way, so that an outage of many hosts is no flood of connections.
	experimentLimit = 8
	// experimentTime includes the wait for a turn. A command that has failed waits this long at most for its verdict.
	experimentTime = 5 * time.Second
)

// A Subject is the server that an experiment is made on, and the hello that it is made with.
type Subject struct {
	Path    dial.Path
	Address netip.Addr
	Spec    inspect.Probe
	// Hello and its records in Sent are the client's. They are nil where the handshake was the proxy's own.
	Hello *inspect.Hello
	Sent  []byte
}

// A question tells apart the failures that may have different reasons.
type question struct {
	path    dial.Key
	address netip.Addr
	name    string
	noSNI   bool
	client  uint64
	symptom inspect.Symptom
}

// recent holds what clients that fail alike can share.
type recent struct {
	// starting makes sure that one question gets one experiment.
	starting   sync.Mutex
	results    *ttl.Map[question, func() experiment.Result]
	turns      *semaphore.Weighted
	interfaces *ttl.Map[netip.Addr, string]
}

func (d *Diagnoser) shared() *recent {
	d.setUp.Do(func() {
		d.recent = &recent{
			results: ttl.New[question, func() experiment.Result](), turns: semaphore.NewWeighted(experimentLimit), interfaces: ttl.New[netip.Addr, string](),
		}
	})
	return d.recent
}

// share returns the function that answers q: run, unless another has been given of late.
func (r *recent) share(q question, run func() experiment.Result) func() experiment.Result {
	r.starting.Lock()
	defer r.starting.Unlock()
	result, ok := r.results.Get(q)
	if !ok {
		result = sync.OnceValue(run)
		r.results.Put(q, result, resultLife)
	}
	return result
}

// An inquiry is one of package experiment's ways to explain a symptom.
type inquiry func(experiment.Server, context.Context) experiment.Result

// experiment returns the result of inquire for a symptom, or that of a recent one. It may take seconds.
func (d *Diagnoser) experiment(s Subject, symptom inspect.Symptom, inquire inquiry) experiment.Result {
	if d.Prober.Barred(s.Path.Target) {
		return experiment.Result{}
	}
	q := question{path: s.Path.Key(), address: s.Address, name: s.Spec.Name, noSNI: s.Spec.NoSNI, symptom: symptom}
	if s.Hello != nil {
		q.client = s.Hello.Fingerprint
	}
	shared := d.shared()
	return shared.share(q, func() experiment.Result {
		ctx, cancel := context.WithTimeout(d.Tasks.Context(), experimentTime)
		defer cancel()
		if shared.turns.Acquire(ctx, 1) != nil {
			return experiment.Result{}
		}
		defer shared.turns.Release(1)
		if result := inquire(d.server(s), ctx); ctx.Err() == nil {
			return result
		}
		return experiment.Result{} // A try that we cut short would pass for the server's silence.
	})()
}

func (d *Diagnoser) server(s Subject) experiment.Server {
	s.Path.Probe = true
	s.Spec.Roots, s.Spec.KeyLog = d.Prober.config.Dialer.RootsOf(s.Path.Route), d.Prober.config.KeyLog
	return experiment.Server{Probe: s.Spec, Hello: s.Sent, Control: d.Prober.Control(s.Path, s.Address), Dial: func(ctx context.Context, small bool) (net.Conn, error) {
		connect := d.Prober.Dial
		if small {
			connect = d.Prober.DialSmall
		}
		conn, err := connect(ctx, s.Path, s.Address)
		if err != nil {
			return nil, err
		}
		return tlswire.NewSocket(conn.Conn, conn.Early), nil
	}}
}

// ExplainRefusal adds to a failed handshake's finding why the server refused the hello, if an experiment can tell.
func (d *Diagnoser) ExplainRefusal(s Subject, f *inspect.Fault) {
	switch cause := f.Evidence.Cause; cause {
	case inspect.CauseServerAlert, inspect.CauseReset, inspect.CauseCut, inspect.CauseSilent, inspect.CauseNotTLS:
		d.experiment(s, inspect.Symptom{Cause: cause, Alert: f.Evidence.Alert}, func(server experiment.Server, ctx context.Context) experiment.Result {
			return server.RefusedHello(ctx, cause)
		}).Explain(f)
	}
	if f.Kind == inspect.LargeHelloDropped && s.Hello != nil {
		f.Evidence.HelloSize = s.Hello.Size
	}
	if f.Evidence.Reason == inspect.ReasonPathMTU && !d.ObserveOnly {
		d.Prober.SetNarrow(s.Path, s.Address)
	}
}

// Prepare starts on a server that has stayed silent through a search, so that the reason is at hand when the client gives up.
func (d *Diagnoser) Prepare(s Subject) {
	d.Later(func() { d.ExplainRefusal(s, &inspect.Fault{Evidence: inspect.Evidence{Cause: inspect.CauseSilent}}) })
}

// explainCertificate finds out whether an address always serves the bad certificate of a finding.
func (d *Diagnoser) explainCertificate(s Subject, bad inspect.Verdict, f *inspect.Fault) {
	d.experiment(s, inspect.Symptom{Reason: inspect.ReasonCertificateVaries, Detail: string(bad.Fault()) + " " + bad.Service}, func(server experiment.Server, ctx context.Context) experiment.Result {
		return server.FindGoodCertificate(ctx, bad)
	}).Explain(f)
}

// requiresClientCertificate is for a server that asks for one.
func (d *Diagnoser) requiresClientCertificate(s Subject) bool {
	return d.experiment(s, inspect.Symptom{Reason: inspect.ReasonNoClientCertificate}, experiment.Server.WithoutClientCertificate).Found()
}

// DropsLargePackets is for a connection that hung after its handshake. If the path is to
// blame, later connections to the address get small segments.
func (d *Diagnoser) DropsLargePackets(path dial.Path, address netip.Addr) bool {
	if path.Plain {
		return false
	}
	s := Subject{Path: path, Address: address, Spec: inspect.Probe{Name: path.Target.Host}}
	drops := d.experiment(s, inspect.Symptom{Reason: inspect.ReasonPathMTU}, experiment.Server.LargePackets).Found()
	if drops && !d.ObserveOnly {
		d.Prober.SetNarrow(path, address)
	}
	return drops
}
