package inspect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"io"
	"net"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// A Probe is a handshake of our own. TLS 1.3 hides the certificate from a
// tunnel, so the proxy sends one, shaped like the client's, to see it.
type Probe struct {
	// Name is what the certificate must cover. It is also the SNI, unless it is an IP literal or NoSNI is set.
	Name  string
	NoSNI bool
	ALPN  []string
	// PostQuantum makes the hello large, as current clients' are.
	PostQuantum bool
	// OnlyTLS13 offers no earlier version.
	OnlyTLS13 bool
	// Roots are the trusted authorities. Nil means the system's.
	Roots *x509.CertPool
	// KeyLog receives the session's secrets, in NSS key log format. Nil means none.
	KeyLog io.Writer
}

// A Sighting is what a server showed to a [Probe].
type Sighting struct {
	Session
	Verdict
	WantsClientCertificate bool
	// ClientIssuer is the first authority that the server named for client certificates.
	ClientIssuer string
}

// Run shakes hands over conn and sends no request. The sighting is nil if no
// certificate was seen, and may be set beside an error.
//
// The TLS connection is returned only if it can carry requests on a client's
// behalf: see [Sighting.Usable]. Otherwise Run closes conn.
func (p Probe) Run(ctx context.Context, conn net.Conn) (*tls.Conn, *Sighting, error) {
	var seen *Sighting
	config := &tls.Config{
		NextProtos:   p.ALPN,
		KeyLogWriter: p.KeyLog,
		MinVersion:   tls.VersionTLS10, // An old server gets a verdict too.
		// Judge verifies instead, and can say what is wrong.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			verdict, path := judge(state.PeerCertificates, p.Name, p.Roots, time.Now())
			if path != nil && !verdict.Diagnosis.Unsafe() {
				verdict.Diagnosis = cmp.Or(stapleFlaw(state.OCSPResponse, path, time.Now()), verdict.Diagnosis)
			}
			seen = &Sighting{Verdict: verdict, Session: sessionOf(state)}
			return nil
		},
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			seen.WantsClientCertificate, seen.ClientIssuer = true, firstAuthority(request)
			return new(tls.Certificate), nil
		},
	}
	if !p.NoSNI {
		config.ServerName = p.Name
	}
	if p.OnlyTLS13 {
		config.MinVersion = tls.VersionTLS13
	}
	if !p.PostQuantum {
		config.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	}

	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, seen, err
	}
	// TLS 1.2 settles the key exchange only after the certificate.
	seen.Session = sessionOf(secured.ConnectionState())
	if !seen.Usable() {
		secured.Close()
		return nil, seen, nil
	}
	return secured, seen, nil
}

// Usable reports whether the proxy may speak to such a server in a client's place: verified
// in full, with no flaw that common clients refuse, TLS 1.2 or later, and no client certificate asked for.
func (s *Sighting) Usable() bool {
	modern := s.Version != tls.VersionName(tls.VersionTLS10) && s.Version != tls.VersionName(tls.VersionTLS11)
	return s.Fault() == "" && !s.Diagnosis.Unsafe() && modern && !s.WantsClientCertificate
}

func firstAuthority(request *tls.CertificateRequestInfo) string {
	if len(request.AcceptableCAs) == 0 {
		return ""
	}
	var parts pkix.RDNSequence
	if _, err := asn1.Unmarshal(request.AcceptableCAs[0], &parts); err != nil {
		return ""
	}
	var name pkix.Name
	name.FillFromRDNSequence(&parts)
	return nameOf(name)
}

func sessionOf(state tls.ConnectionState) Session {
	leaf := state.PeerCertificates[0]
	session := Session{
		Version: tls.VersionName(state.Version),
		Cipher:  tls.CipherSuiteName(state.CipherSuite),
		ALPN:    sanitize.Text(state.NegotiatedProtocol),
		Issuer:  nameOf(leaf.Issuer),
		Expiry:  leaf.NotAfter.UTC(),
	}
	if state.CurveID != 0 {
		session.KeyExchange = state.CurveID.String()
	}
	return session
}
