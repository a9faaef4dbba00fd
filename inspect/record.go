// Package inspect holds tlsmedic's knowledge of TLS: it parses hellos, probes
// servers, judges certificates and classifies errors. It also defines the
// records that the proxy emits.
package inspect

import (
	"net"
	"strconv"
	"time"
)

// A Record is one thing that the proxy saw: a [Handshake], [Finding],
// [Transfer], [Departure], [Credential], [Timing] or [Notice], passed by value. Later
// releases may add types, so ignore those that you do not know.
//
// No record holds a path, query, header value or body, and all text that came
// from a peer is already printable, on one line and bounded.
type Record interface{ record() }

func (Handshake) record()  {}
func (Fault) record()      {}
func (Finding) record()    {}
func (Transfer) record()   {}
func (Departure) record()  {}
func (Credential) record() {}
func (Timing) record()     {}
func (Notice) record()     {}

// A Target is where a client asked to go. Host is an IP literal, or a name in
// lower-case ASCII with no final dot.
type Target struct {
	Host string `json:"host"`
	Port int    `json:"port"`
}

// HostPort returns the target as "host:port".
func (t Target) HostPort() string { return net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) }

// Name leaves out the port where it is the usual one.
func (t Target) Name() string {
	if t.Port == 443 || t.Port == 0 {
		return t.Host
	}
	return t.HostPort()
}

// A Result is how a client's connection fared.
type Result string

// The results of a handshake.
const (
	ResultOK               Result = "ok"
	ResultWrongCertificate Result = "wrong_certificate"
	ResultUntrusted        Result = "untrusted"
	ResultExpired          Result = "expired"
	ResultClientRejected   Result = "client_rejected"
	ResultAlert            Result = "alert"
	ResultReset            Result = "reset"
	ResultTimeout          Result = "timeout"
	ResultConnectFailed    Result = "connect_failed"
	ResultDNSFailed        Result = "dns_failed"
	ResultNotTLS           Result = "not_tls"
)

// Results lists every [Result].
func Results() []Result {
	return []Result{
		ResultOK, ResultWrongCertificate, ResultUntrusted, ResultExpired, ResultClientRejected, ResultAlert,
		ResultReset, ResultTimeout, ResultConnectFailed, ResultDNSFailed, ResultNotTLS,
	}
}

// Failed reports whether the client was left without a connection.
func (r Result) Failed() bool { return r != ResultOK && r != ResultNotTLS }

// A Session describes the TLS that a server agreed to. Fields that could not be seen are empty.
type Session struct {
	Version     string    `json:"tls_version,omitempty"`  // "TLS 1.3"
	Cipher      string    `json:"cipher,omitempty"`       // "TLS_AES_128_GCM_SHA256"
	KeyExchange string    `json:"key_exchange,omitempty"` // "X25519MLKEM768"
	ALPN        string    `json:"alpn,omitempty"`
	Issuer      string    `json:"issuer,omitempty"`
	Expiry      time.Time `json:"expiry,omitzero"`
}

// A Handshake is the result of one client connection. Probes and retries have none.
type Handshake struct {
	Time time.Time `json:"time"`
	Target
	Result Result `json:"result"`
	// Address is the IP address that served the client. It is empty behind a parent proxy.
	Address     string `json:"address,omitempty"`
	Intercepted bool   `json:"intercepted,omitempty"`
	Session
	// Duration runs from the CONNECT request to the end of the handshake, or to its failure.
	Duration time.Duration `json:"duration_ns"`
}

// A Transfer counts the bytes of a client connection that has ended, or of one plain HTTP request.
type Transfer struct {
	Time time.Time `json:"time"`
	Target
	// Client is the client's IP address.
	Client      string `json:"client,omitempty"`
	Address     string `json:"address,omitempty"`
	Intercepted bool   `json:"intercepted,omitempty"`
	// Obstacle says why a host that was to be intercepted was tunnelled.
	Obstacle Obstacle `json:"obstacle,omitempty"`
	// Plain marks a transfer that was not TLS.
	Plain bool `json:"plain,omitempty"`
	// Sent and Received are as the client sees them.
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
	// Dropped marks a tunnel that the client left with bytes still on their way to it.
	Dropped bool `json:"dropped,omitempty"`
	// End is for observers that weigh a tunnel against how a command ended. It is not stored.
	End TunnelEnd `json:"-"`
}

// LeastDownload is more than the error pages, session tickets and goodbyes that a content client leaves unread.
const LeastDownload = 64 << 10

// DroppedDownload reports whether the client left in the middle of a download.
func (t Transfer) DroppedDownload() bool { return t.Dropped && t.Received >= LeastDownload }

// A TunnelEnd is what the end of a tunnel gave away. None of it is a fault by itself.
type TunnelEnd struct {
	// ByServer says that the server's side closed or reset first.
	ByServer bool
	// Age is how long the tunnel had lasted, and Quiet for how much of that, at the end, the server was silent.
	Age, Quiet time.Duration
	// Idle is how long both sides had been silent before a request that was never answered.
	Idle time.Duration
	// Alerted says that the client's last record looked like an alert, and Objected that it sent two, as Go does after a bad MAC.
	Alerted, Objected bool
	// Undecrypted is why the tunnel could not have been decrypted, if the handshake showed that.
	Undecrypted Undecrypted
	// Waiting says that more seemed due from the server: it had not answered, or had stopped within a download.
	Waiting bool
	// Unseen says that a download was too fast for its records to be followed, so that it may or may not be whole.
	Unseen bool
	// Anonymous says that the server asked for a client certificate, and the client sent none.
	Anonymous bool
	// Reported says that the proxy has a finding for this end.
	Reported bool
	// Departed says that a [Departure] has described the end already.
	Departed bool
}

// A Departure says that a client has left a tunnel whose server had fallen silent. Such
// a server may never close its side, so the tunnel's own Transfer may come much later.
type Departure struct{ SoFar Transfer }

// A Credential says that an intercepted request presented a credential, or asked for a new one.
type Credential struct {
	Time time.Time `json:"time"`
	Target
	// Scheme is "bearer", "basic", "sigv4" or "sas". It is empty when Minted is set.
	Scheme string `json:"scheme,omitempty"`
	// Fingerprint is a keyed hash, from which the credential cannot be recovered.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Minted names the kind of call that issued a credential, such as "ecr" or "entra".
	Minted string `json:"minted,omitempty"`
}

// A Step is work that the proxy does beside a client's connection.
type Step string

// The steps that are timed.
const (
	StepDNS   Step = "dns"
	StepProbe Step = "probe"
)

// A Timing says how long a step took. Cache hits have none.
type Timing struct {
	Step     Step
	Target   Target
	Duration time.Duration
}

// A Notice reports on the proxy itself: a client that it turned away, or trouble of its own.
type Notice struct {
	// Reason is one of "too_many_connections", "unauthenticated", "forbidden",
	// "bad_request", "accept_failed", "ca_expired", "records_dropped", "memory_short" and "panic".
	Reason string
	Detail string
}
