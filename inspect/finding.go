package inspect

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// A Kind is a class of fault. docs/findings.md has a section for each.
type Kind string

// The kinds of finding.
const (
	WrongCertificate     Kind = "wrong_certificate"
	UntrustedCertificate Kind = "untrusted_certificate"
	IncompleteChain      Kind = "incomplete_chain"
	ExpiredCertificate   Kind = "expired_certificate"
	SNIMismatch          Kind = "sni_mismatch"
	DNSServiceMismatch   Kind = "dns_service_mismatch"
	DNSStrayRecord       Kind = "dns_stray_record"
	DNSFailure           Kind = "dns_failure"
	PrivateLink          Kind = "private_link"
	HandshakeFailed      Kind = "handshake_failed"
	LargeHelloDropped    Kind = "large_hello_dropped"
	BadRecordMAC         Kind = "bad_record_mac"
	ConnectionLost       Kind = "connection_lost"
	CANotTrusted         Kind = "ca_not_trusted"
	DamagedPackets       Kind = "damaged_packets"
	ServerError          Kind = "server_error"
)

// Kinds lists every [Kind].
func Kinds() []Kind {
	return []Kind{
		WrongCertificate, UntrustedCertificate, IncompleteChain, ExpiredCertificate, SNIMismatch,
		DNSServiceMismatch, DNSStrayRecord, DNSFailure, PrivateLink,
		HandshakeFailed, LargeHelloDropped, BadRecordMAC, ConnectionLost, CANotTrusted, DamagedPackets, ServerError,
	}
}

// A Severity says what a fault did to the client.
type Severity string

// The severities, mildest first.
const (
	Info    Severity = "info"    // the client was content
	Warning Severity = "warning" // healed, or suspect
	Error   Severity = "error"   // the client failed
)

// A Confidence says whether a fault was seen or inferred.
type Confidence string

// The confidences.
const (
	Confirmed Confidence = "confirmed"
	Probable  Confidence = "probable"
)

// An Outcome is how healing ended. It is empty where healing was not in question.
type Outcome string

// The outcomes.
const (
	Healed Outcome = "healed" // the client was spared
	Failed Outcome = "failed" // every remedy was tried
	Unsafe Outcome = "unsafe" // a remedy would have broken a promise
)

// A Finding is one fault, diagnosed.
type Finding struct {
	Time time.Time `json:"time"`
	Target
	// Client is the IP address of the client that met the fault, where that is known.
	Client     string     `json:"client,omitempty"`
	Kind       Kind       `json:"kind"`
	Severity   Severity   `json:"severity"`
	Confidence Confidence `json:"confidence"`
	Outcome    Outcome    `json:"outcome,omitempty"`
	// Summary is one sentence of at most 300 bytes.
	Summary string `json:"summary"`
	// Advice is the next step.
	Advice string `json:"advice"`
	// Command carries out the advice, or starts on it, in a shell of the system that saw the fault. It is often empty.
	Command  string   `json:"command,omitempty"`
	Evidence Evidence `json:"evidence"`
}

// Evidence holds the facts behind a finding. Each kind fills the fields that bear on it.
type Evidence struct {
	// Address is the IP address at fault. Behind a parent proxy it is empty, and Parent is its "host:port".
	Address string `json:"address,omitempty"`
	Parent  string `json:"parent,omitempty"`
	// Interface is the network interface that leads to Address, for a fault that may lie in it.
	Interface string `json:"interface,omitempty"`
	// Gateway is the "host:port" at the far end of the protected link. With an Address beside it, the gateway saw the fault.
	Gateway string `json:"gateway,omitempty"`

	Cause Cause `json:"cause,omitempty"`
	// Detail adds to Cause: an alert's name, a DNS response code, an HTTP status or an error's text.
	Detail string `json:"detail,omitempty"`
	// Alert is the number of a TLS alert, and Status an HTTP status: a parent's, or a server's.
	Alert  tls.AlertError `json:"alert,omitempty"`
	Status int            `json:"status,omitempty"`
	Diagnosis
	Remedy   Remedy   `json:"remedy,omitempty"`
	Obstacle Obstacle `json:"obstacle,omitempty"`
	// Undecrypted is why a tunnel was not decrypted. It is empty for a host that was only not listed.
	Undecrypted Undecrypted `json:"undecrypted,omitempty"`
	// ProxyStatus is the 407, 502 or 504 that the proxy gave the client for this fault.
	ProxyStatus int `json:"proxy_status,omitempty"`
	// BetterAddress was used instead or, with [ObstacleWouldGoPublic], would have been.
	BetterAddress string `json:"better_address,omitempty"`

	// ExpectedService is the cloud service of the host, and ServedService that of the certificate or the CNAME chain.
	ExpectedService string `json:"expected_service,omitempty"`
	ServedService   string `json:"served_service,omitempty"`
	Certificate
	// Clock is this machine's time, for a certificate outside its dates.
	Clock time.Time `json:"clock,omitzero"`
	// SNI is the name in the client's hello, where it is not the host.
	SNI       string `json:"sni,omitempty"`
	HelloSize int    `json:"hello_bytes,omitempty"`

	Provenance
	// Neighbour is another host that recently resolved to Address.
	Neighbour string `json:"also_address_of,omitempty"`
	// Strays are records that an answer should not have held, as "name TYPE value".
	Strays []string `json:"stray_records,omitempty"`
	// SecondOpinion holds the reference resolver's addresses for a name that had none.
	SecondOpinion []string `json:"reference_addresses,omitempty"`

	Direction Direction `json:"direction,omitempty"`
	// Offset is how many bytes had passed when the fault struck, and Total the body's length, if known.
	Offset int64 `json:"offset_bytes,omitempty"`
	Total  int64 `json:"total_bytes,omitempty"`
	// Quiet is how long the server had been silent when the client left.
	Quiet time.Duration `json:"quiet_ns,omitempty"`
	// Took is how long a look-up took, a connection had been idle, or it was since the host had worked.
	Took time.Duration `json:"took_ns,omitempty"`
	// Open counts the connections that were open to the host, and After is the host that was asked right before it.
	Open  int    `json:"open_connections,omitempty"`
	After string `json:"after,omitempty"`
	// Recovery runs from the fault to the next new byte.
	Recovery time.Duration `json:"recovery_ns,omitempty"`
	// Tries counts the attempts or handshakes that were made, and CleanRun is the mean number of bytes between their faults.
	Tries    int   `json:"tries,omitempty"`
	CleanRun int64 `json:"clean_run_bytes,omitempty"`
	// Packets counts the damaged packets that the protected link sent again.
	Packets int `json:"packets,omitempty"`
}

// A Certificate is what a finding needs to know of a server's leaf.
type Certificate struct {
	// Names holds the first few of the NameCount names that it covers.
	Names     []string `json:"names,omitempty"`
	NameCount int      `json:"name_count,omitempty"`
	// Issuer is the authority at the top of the chain as it was sent.
	Issuer     string `json:"issuer,omitempty"`
	SelfSigned bool   `json:"self_signed,omitempty"`
	// IssuerHost is the host where a lone leaf says that its issuer is published.
	IssuerHost string `json:"issuer_published_at,omitempty"`
	// Inspector is the TLS inspection product that Issuer belongs to.
	Inspector string    `json:"inspection_product,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
}

// A Source is the kind of place that an address came from.
type Source string

// The sources of an address.
const (
	SourceLiteral   Source = "literal"    // the client named the address
	SourceHostsFile Source = "hosts_file" // HostsFile and HostsLine say where
	SourceSystem    Source = "system"     // the system's resolver
	SourceDNS       Source = "dns"        // a resolver that the user named
	SourceReference Source = "reference"  // the reference resolver
)

// Provenance says how a name led to an address.
type Provenance struct {
	Source    Source `json:"source,omitempty"`
	HostsFile string `json:"hosts_file,omitempty"`
	HostsLine int    `json:"hosts_line,omitempty"`
	// Resolver is the DNS server that was asked, as "address:port".
	Resolver string `json:"resolver,omitempty"`
	// SearchDomain is the suffix that made the name resolve.
	SearchDomain string `json:"search_domain,omitempty"`
	// Chain holds the CNAME targets in order, without the name that was asked for.
	Chain []string `json:"chain,omitempty"`
	// TTL is the shortest on the chain, in seconds.
	TTL int `json:"ttl_seconds,omitempty"`
}

// Known reports whether this release knows every field of a finding that may be a label of a metric. It is for one from elsewhere.
func (f Finding) Known() bool {
	host, err := hostname.Normalize(f.Host)
	return err == nil && host == f.Host && f.Port > 0 && f.Port < 1<<16 && slices.Contains(Kinds(), f.Kind) &&
		slices.Contains([]Severity{Info, Warning, Error}, f.Severity) && slices.Contains([]Confidence{Confirmed, Probable}, f.Confidence) &&
		slices.Contains([]Outcome{"", Healed, Failed, Unsafe}, f.Outcome)
}
