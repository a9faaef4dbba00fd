package run

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// This file gathers the facts that cost time or traffic, which only a try that has failed or complained is worth.

const (
	// recallTime bounds the wait for DNS evidence, most of which the resolver has at hand.
	recallTime = time.Second
	// checkTime bounds the checks of what went past the proxy, and checkLimit how many there are.
	checkTime  = 6 * time.Second
	checkLimit = 3
)

// complete adds to a recording how its try ended, and what can still be found out.
func (r *runner) complete(recorded Recording, t try) judge.Try {
	facts := recorded.Try
	facts.ExitCode, facts.Interrupted, facts.Ended = t.result.Code, t.result.Signalled, t.ended
	facts.Deaf, facts.JavaRouted = !r.job.Watch, r.recipe.RoutesJava
	facts.Programs, facts.Sampled = t.sample.Programs(), process.SeesSockets
	if facts.ExitCode == 0 && facts.Said&catalog.Damage == 0 {
		return facts
	}
	ctx, cancel := context.WithTimeout(context.Background(), recallTime)
	defer cancel()
	for target, host := range facts.Hosts {
		host.ForItsRecord = recorded.decrypted[target] && r.app.Clients.Ground(target) == config.Damaged && r.app.Hosts.OnRecord(target)
		if host.Lookup > 0 || slices.ContainsFunc(facts.Tunnels, func(t inspect.Transfer) bool { return t.Target == target && t.Address != "" }) {
			host.DNS = r.app.Resolver().Recall(ctx, target.Host)
		}
		facts.Hosts[target] = host
	}
	if facts.ExitCode != 0 {
		facts.ErroredState = erroredState(r.job.Args, t)
		facts.Bypasses = r.bypasses(facts, t.sample)
	}
	return facts
}

// erroredState looks for the file that Terraform leaves when it cannot save its state.
func erroredState(args []string, t try) string {
	dirs := []string{"."}
	for _, arg := range args {
		if dir, ok := strings.CutPrefix(arg, "-chdir="); ok {
			dirs = append(dirs, dir)
		}
	}
	here, _ := os.Getwd()
	for place := range t.sample.Places {
		if dir, err := filepath.Rel(here, place.Dir); err == nil && config.IsDeployTool(place.Program) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, "errored.tfstate")
		if info, err := os.Stat(path); err == nil && info.ModTime().After(t.began.Add(-time.Second)) { // File times are coarse.
			return path
		}
	}
	return ""
}

// bypasses returns the connections that went past the proxy: those that the command says it could not make, and those that were seen.
func (r *runner) bypasses(facts judge.Try, sample process.Sample) (all []judge.Bypass) {
	ctx, cancel := context.WithTimeout(context.Background(), checkTime)
	defer cancel()
	for _, complaint := range slices.Backward(facts.Complaints) {
		for _, target := range complaint.Dialled {
			known := slices.ContainsFunc(all, func(b judge.Bypass) bool { return b.Host == target.Host })
			if target.Port == 0 {
				target.Port = 443
			}
			if !known && !cameThrough(facts, target) && !r.ports.has(target) && len(all) < checkLimit {
				all = append(all, judge.Bypass{Target: target})
			}
		}
	}
	for _, c := range sample.Connections {
		b := judge.Bypass{Program: c.Program, Target: inspect.Target{Host: c.To.Addr().String(), Port: int(c.To.Port())}}
		if r.ports.has(b.Target) {
			continue
		}
		if i := slices.IndexFunc(c.Names, func(name string) bool {
			return len(all) < checkLimit && slices.Contains(r.app.Resolver().Lookup(ctx, name).Addresses, c.To.Addr())
		}); i >= 0 {
			b.Host = c.Names[i]
		}
		if i := slices.IndexFunc(all, func(said judge.Bypass) bool { return said.Target == b.Target }); i >= 0 {
			all[i] = b
		} else {
			all = append(all, b)
		}
	}
	if facts.Said&catalog.Network != 0 && !facts.Interrupted {
		var checks sync.WaitGroup
		for i := range all[:min(len(all), checkLimit)] {
			checks.Go(func() { r.check(ctx, &all[i]) })
		}
		checks.Wait()
	}
	return all
}

// cameThrough reports whether the proxy has seen a host, by its name or its address.
func cameThrough(facts judge.Try, target inspect.Target) bool {
	address, _ := netip.ParseAddr(target.Host)
	for seen, host := range facts.Hosts {
		if seen.Host == target.Host || seen.Port == target.Port && slices.Contains(host.DNS.Addresses, address) {
			return true
		}
	}
	return false
}

// check goes to a destination as the command did, with no parent. What it speaks is not known unless
// it is a name on port 443, so elsewhere only a failure to connect counts. A metadata service is left alone.
func (r *runner) check(ctx context.Context, b *judge.Bypass) {
	address, err := netip.ParseAddr(b.Host)
	speaksTLS := err != nil && b.Port == 443
	if environ.IsMetadataService(b.Host) || address.IsLinkLocalUnicast() || !speaksTLS && b.Program != "" || !r.app.MayCheck(b.Target) {
		return
	}
	checker := proxy.New(r.app.DirectConfig(app.ObserverFunc(func(record inspect.Record) {
		f, ok := record.(inspect.Finding)
		unreached := f.Kind == inspect.DNSFailure || f.Evidence.Cause == inspect.CauseRefused || f.Evidence.Cause == inspect.CauseUnreachable
		if ok && b.Fault == nil && f.Severity == inspect.Error && (speaksTLS || unreached) {
			b.Fault = new(f.Fault())
		}
	})))
	checker.Check(ctx, b.Target)
	_ = checker.Shutdown(ctx) // It has no clients.
	if b.Checked = speaksTLS; ctx.Err() != nil {
		b.Checked, b.Fault = false, nil
	}
}
