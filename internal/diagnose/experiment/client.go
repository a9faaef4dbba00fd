package experiment

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// leastDH is the smallest finite-field group, in bits, at OpenSSL's security level 2.
const leastDH = 2048

// AboutCertificate reports whether a client's alert may be about the certificate. TLS 1.3 often hides which it was.
func AboutCertificate(alert tls.AlertError) bool {
	return alert == 0 || inspect.AboutCertificate(alert)
}

// ClientRefused explains a client that broke off the handshake, with the alert if that
// was seen. It is for a server whose last probe found no fault, and makes at most 16 connections.
func (s Server) ClientRefused(ctx context.Context, alert tls.AlertError) Result {
	h := s.hello(ctx)
	f := s.sendAll(ctx, h)[0]
	if !AboutCertificate(alert) {
		return Result{Diagnosis: objection(h, f, true)}
	}
	// Below TLS 1.3 the flight holds the very chain that this client gets, even from a server that Go cannot talk to.
	verdict, err := s.judge(f)
	seen, probeErr := s.shakeHands(ctx, s.Probe, false)
	if seen != nil && (verdict == nil || verdict.Fault() == "" && seen.Fault() == "" && seen.Diagnosis.Unsafe()) { // Only a probe asks for a staple.
		verdict = &seen.Verdict
	}
	switch {
	case verdict == nil:
		return Result{Diagnosis: Unparsable(cmp.Or(err, probeErr))}
	case verdict.Fault() != "" && seen != nil && seen.Fault() != "":
		return s.confirm(ctx, *verdict)
	case verdict.Fault() != "" && seen != nil:
		return varies(*verdict, 2)
	case verdict.Fault() != "":
		return Result{Kind: verdict.Fault(), Diagnosis: verdict.Diagnosis, Verdict: verdict}
	case seen != nil && seen.Fault() != "":
		return varies(seen.Verdict, 2)
	case slices.Equal(h.protocols(), []string{"h2"}) && seen != nil && seen.ALPN == "" && alert == 0:
		return Result{Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonNoALPN}, Probable: true}
	case explains(verdict.Diagnosis, alert, h):
		return Result{Diagnosis: verdict.Diagnosis, Verdict: verdict, Probable: !verdict.Diagnosis.Unsafe()}
	}
	if varied := s.FindBadCertificate(ctx); varied.Found() {
		return varied
	}
	return Result{Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonClientDistrusts}, Verdict: verdict, Probable: alert != inspect.AlertUnknownCA}
}

// confirm is for a bad certificate at an address whose verdict was good.
func (s Server) confirm(ctx context.Context, bad inspect.Verdict) Result {
	if varied := s.FindGoodCertificate(ctx, bad); varied.Found() {
		return varied
	}
	return Result{Kind: bad.Fault(), Diagnosis: bad.Diagnosis, Verdict: &bad}
}

// explains reports whether a flaw can be why this client sent this alert.
func explains(flaw inspect.Diagnosis, alert tls.AlertError, h hello) bool {
	switch {
	case alert == inspect.AlertUnknownCA:
		return false
	case flaw.Reason == inspect.ReasonExpiredExtra:
		return alert == inspect.AlertCertificateExpired
	case flaw.Reason == inspect.ReasonNonconforming:
		return h.has(extensionEncryptThenMAC) // which OpenSSL offers, and Go and Java do not
	}
	return flaw.Unsafe()
}

// Objection returns what current clients hold against a server that a probe got on with.
func (s Server) Objection(ctx context.Context, seen *inspect.Sighting) Result {
	if seen.Version != tls.VersionName(tls.VersionTLS13) {
		// OpenSSL offers suites that Go lacks, and the server may prefer one of those.
		h := s.hello(ctx)
		h.suites = union(h.suites, slices.DeleteFunc(everySuite(), func(suite uint16) bool { return !finiteField(suite) }))
		if found := objection(h, s.sendAll(ctx, h)[0], false); found.Reason != "" {
			return Result{Diagnosis: found}
		}
	}
	return Result{Diagnosis: seen.Diagnosis, Probable: !seen.Diagnosis.Unsafe()}
}

// objection reads a flight for what strict clients insist on. The rarer demands count only for a client that did refuse.
func objection(h hello, f flight, refused bool) inspect.Diagnosis {
	switch {
	case !f.answered:
	case tooOld(h, f), f.version < tls.VersionTLS12:
		return oldServer(h, f)
	case f.version > tls.VersionTLS12:
	case !f.secureRenegotiation:
		return inspect.Diagnosis{Reason: inspect.ReasonLegacyRenegotiation, RefusedBy: "curl, Python, Node and other OpenSSL 3 clients"}
	case weakDH(f).Reason != "":
		return weakDH(f)
	case weakHash(f.signature):
		return inspect.Diagnosis{Reason: inspect.ReasonSHA1Handshake, RefusedBy: "OpenSSL 3, and Go 1.25 and later"}
	case !f.ems && h.has(extensionEMS) && refused:
		return inspect.Diagnosis{Reason: inspect.ReasonNoEMS, RefusedBy: "clients in FIPS mode"}
	}
	return inspect.Diagnosis{}
}

func weakDH(f flight) inspect.Diagnosis {
	if f.dhBits == 0 || f.dhBits >= leastDH {
		return inspect.Diagnosis{}
	}
	return inspect.Diagnosis{Reason: inspect.ReasonWeakDH, Observed: strconv.Itoa(f.dhBits) + " bits", RefusedBy: "curl, Python and other OpenSSL clients"}
}

// judge returns nil for a flight with no chain, or with one that cannot be parsed.
func (s Server) judge(f flight) (*inspect.Verdict, error) {
	chain, err := x509.ParseCertificates(slices.Concat(f.certificates...))
	if len(chain) == 0 {
		return nil, err
	}
	return new(inspect.Judge(chain, s.Probe.Name, s.Probe.Roots, time.Now())), nil
}

// Unparsable explains a probe's error if Go could not parse the certificate. Only the text of the error tells.
func Unparsable(err error) inspect.Diagnosis {
	_, why, ok := strings.Cut(sanitize.Error(err), "x509: ")
	switch {
	case !ok:
		return inspect.Diagnosis{}
	case strings.Contains(why, "negative serial"):
		return inspect.Diagnosis{Reason: inspect.ReasonNegativeSerial, RefusedBy: "programs built with Go 1.23 or later, but not curl"}
	}
	return inspect.Diagnosis{Reason: inspect.ReasonMalformedCertificate, Observed: why, RefusedBy: "Go programs"}
}
