package experiment

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// badTries catches one bad server in five behind a load balancer 19 times in 20, and always where they take turns.
	badTries = 14
	// goodTries is small, since most bad certificates are always bad.
	goodTries = 2
	// repeatTime bounds all of those tries together.
	repeatTime = 3 * time.Second
)

// FindBadCertificate looks for a bad certificate at an address that has served a good one.
func (s Server) FindBadCertificate(ctx context.Context) Result {
	seen, tries := s.repeat(ctx, badTries, func(seen *inspect.Sighting) bool { return seen.Fault() != "" })
	if seen == nil {
		return Result{}
	}
	return varies(seen.Verdict, tries+1)
}

// FindGoodCertificate looks for a good certificate at an address that has served a bad one.
func (s Server) FindGoodCertificate(ctx context.Context, bad inspect.Verdict) Result {
	seen, tries := s.repeat(ctx, goodTries, func(seen *inspect.Sighting) bool { return seen.Fault() == "" })
	if seen != nil {
		return varies(bad, tries+1)
	}
	if !s.Probe.NoSNI || !bad.WrongName {
		return Result{}
	}
	s.Probe.NoSNI = false
	if seen, _ := s.shakeHands(ctx, s.Probe, false); seen != nil && !seen.WrongName {
		return because(inspect.ReasonNeedsSNI)
	}
	return Result{}
}

// varies is the result for an address that served both a good certificate and a bad one within so many handshakes.
func varies(bad inspect.Verdict, tries int) Result {
	return Result{Kind: bad.Fault(), Diagnosis: inspect.Diagnosis{Reason: inspect.ReasonCertificateVaries}, Verdict: &bad, Tries: tries}
}

// repeat shakes hands until a sighting is wanted, and stops at the first handshake that shows nothing.
func (s Server) repeat(ctx context.Context, limit int, wanted func(*inspect.Sighting) bool) (*inspect.Sighting, int) {
	ctx, cancel := context.WithTimeout(ctx, repeatTime)
	defer cancel()
	for tries := 1; tries <= limit; tries++ {
		if seen, _ := s.shakeHands(ctx, s.Probe, false); seen == nil || wanted(seen) {
			return seen, tries
		}
	}
	return nil, limit
}

// WithoutClientCertificate finds out whether a server that asks for one hangs up on a client
// that has none. In TLS 1.3 it does so only after the handshake.
func (s Server) WithoutClientCertificate(ctx context.Context) Result {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	conn, err := s.Dial(ctx, false)
	if err != nil {
		return Result{}
	}
	defer conn.Close()
	// Nothing is sent over it, and the probe has judged the certificate.
	secured := tls.Client(conn, &tls.Config{ServerName: s.Probe.Name, NextProtos: s.Probe.ALPN, InsecureSkipVerify: true, KeyLogWriter: s.Probe.KeyLog})
	err = secured.HandshakeContext(ctx)
	if err == nil {
		conn.SetReadDeadline(time.Now().Add(time.Since(began) + margin))
		_, err = secured.Read(make([]byte, 1))
	}
	if err == nil || inspect.Classify(err).Cause == inspect.CauseSilent {
		return Result{}
	}
	return because(inspect.ReasonNoClientCertificate)
}
