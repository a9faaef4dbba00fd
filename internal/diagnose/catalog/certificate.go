package catalog

import (
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// trustVariables are the ones that most clients read.
	trustVariables = "SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, REQUESTS_CA_BUNDLE"
	howToTrust     = " to the client's trust store (" + trustVariables + ") and to tlsmedic's --ca-file"
	notTrusted     = ", which [accepted:tlsmedic does not trust][!accepted:is not trusted here]"
	clockSays      = "[ (this machine's clock says {clock})]"
	ignoresDates   = "[accepted:This client does not seem to check dates, but others will.] "
	// flawed is the summary of a flaw in a chain, which Observed describes in a whole clause.
	flawed = "At {server}, {observed}, so {clients} cannot accept it"
)

var certificateRows = slices.Concat(ofKind(inspect.UntrustedCertificate, []row{
	{when: accepted, advice: "Nothing is broken. tlsmedic can heal only hosts that it can verify: for that, pass the issuer's root certificate with --ca-file."},
	{
		when: has("inspector"), says: "{inspector} is inspecting TLS to {server}: the certificate is from {issuer}" + notTrusted,
		advice: "Get the {inspector} root certificate from your IT team and add it" + howToTrust + ", or ask them to exempt {host} from inspection.",
	},
	{
		when: func(f finding) bool { return f.SelfSigned }, says: `{server} served a self-signed certificate[ ("{issuer name}")]`,
		advice: "If the server is yours, give it a certificate from a trusted CA, or add this one" + howToTrust + ". If you did not expect it, do not trust it.",
	},
	{
		says: "{server} served a certificate from {issuer}" + notTrusted + "[ ({details})]",
		advice: "If {issuer} is your organisation's CA, add its root certificate" + howToTrust +
			". If it is a public CA, install or update this machine's ca-certificates. If you do not know it, do not trust it.",
	},
}), ofKind(inspect.ExpiredCertificate, []row{
	{
		when:    func(f finding) bool { return !clockOf(f).IsZero() && clockOf(f).Before(f.NotBefore) },
		says:    "{server} served a certificate that is not valid until {not before}, so this machine's clock, which says {clock}, is probably behind",
		advice:  ignoresDates + "Set this machine's clock; that of a VM or WSL often falls behind during sleep. If the clock is right, the certificate was deployed too early.",
		command: command{"sudo timedatectl set-ntp true", "sudo sntp -sS time.apple.com", "w32tm /resync"},
	},
	{
		when:   func(f finding) bool { return f.BetterAddress != "" },
		advice: "Deploy the current certificate on {server} too: {better address} has a valid one. Or remove {server} from {record}.",
	},
	{
		when: func(f finding) bool {
			return !f.NotAfter.IsZero() && (clockOf(f).IsZero() || clockOf(f).After(f.NotAfter))
		},
		says:   "{server} served a certificate that expired on {not after}" + clockSays,
		advice: ignoresDates + "Have the certificate of {host} renewed (or its intermediate, if that is the one with this date), and the server reloaded. If this machine's clock is ahead, set it instead.",
	},
	{
		says:   "{server} served a chain in which an issuer's certificate is outside its dates" + clockSays,
		advice: ignoresDates + "Have the server send its issuer's current intermediate, and update this machine's ca-certificates. If this machine's clock is wrong, set it instead.",
	},
}), []row{
	{
		kind: inspect.IncompleteChain, says: "{server} sent its certificate without the intermediate, {issuer}, that would link it to a trusted root",
		advice: "[accepted:This client had the intermediate or fetched it, but many cannot.] Have the server send its full chain (fullchain.pem, not cert.pem). " +
			"Until then, get the intermediate[, which is published at {issuer host},] and add it to the client's trust store (" + trustVariables + ") and to --ca-file.",
	},
	{kind: inspect.SNIMismatch, when: func(f finding) bool { return f.SNI == "" }, says: "The client connected to {host} but named no server in its TLS hello"},
	{
		kind: inspect.SNIMismatch, says: "The client connected to {host} but named {sni} in its TLS hello",
		advice: "If that is not intended, correct the client's server-name setting (such as tls-server-name in a kubeconfig, or curl's --connect-to). " +
			"While the names differ, tlsmedic only tunnels the connection, and cannot heal it.",
	},
	{
		kind: inspect.CANotTrusted, when: func(f finding) bool { return f.Cause == inspect.CauseNoRequest || probable(f) },
		says: "The client keeps closing connections to {host} without a request, and probably does not trust tlsmedic's CA, so this program is tunnelled for a while",
	},
	{
		kind: inspect.CANotTrusted, says: "The client refused tlsmedic's certificate for {host}[ ({details})], so this program is tunnelled for a while",
		advice: "If the client pins certificates or has a trust store of its own, as curl --cacert does and older Go programs do on macOS and Windows, " +
			`use --no-intercept {host}. Otherwise start it with "tlsmedic run", or set the variables that "tlsmedic env" prints.`,
	},
})

// certificateReasons are why a client refuses a certificate that may verify here.
var certificateReasons = []row{
	{
		reason: inspect.ReasonClientDistrusts,
		says:   "The client refused the certificate of {server} from {issuer}[ (TLS inspection by {inspector})], which this machine trusts, so the client has a trust store of its own that lacks that issuer[, perhaps through {observed}]",
		advice: "Add the root certificate of {issuer}[ (TLS inspection by {inspector})] to the client's own store: NODE_EXTRA_CA_CERTS for Node, REQUESTS_CA_BUNDLE for Python, AWS_CA_BUNDLE for the AWS CLI, keytool for Java. " +
			"If the client names a CA file or pins a certificate, that is out of date.",
	},
	{
		reason: inspect.ReasonWeakKey,
		says:   flawed,
		advice: "Have that certificate issued again with an RSA key of 2048 bits or more, or a P-256 one.",
	},
	{
		reason: inspect.ReasonWeakSignature,
		says:   flawed,
		advice: "Have that certificate issued again with a SHA-256 signature.",
	},
	{
		reason: inspect.ReasonKeyUsage,
		says:   flawed,
		advice: "Have that certificate issued again for a TLS server: serverAuth as an extended key usage, and digitalSignature in the leaf's key usage.",
	},
	{
		reason: inspect.ReasonBroadWildcard,
		says:   flawed,
		advice: "Have the certificate issued again with {host} itself as a subject alternative name.",
	},
	{
		reason: inspect.ReasonRevoked,
		says:   flawed,
		advice: "Have the server given a new certificate. If the old one was revoked because its key leaked, treat what was sent there as exposed.",
	},
	{
		reason: inspect.ReasonBadStaple,
		says:   flawed,
		advice: "Have the server fetch a new OCSP response, and see that it can reach its CA's responder.",
	},
	{
		reason: inspect.ReasonNonconforming,
		says:   "At {server}, {observed}, which strict X.509 checking refuses",
		advice: "Have that certificate issued again to conform to RFC 5280. Until then, use Python 3.12, or clear ssl.VERIFY_X509_STRICT in the program.",
	},
	{
		reason: inspect.ReasonExpiredExtra,
		says:   "{server} also sends an expired certificate of {observed}, which old clients follow in place of the valid chain",
		advice: "Remove that certificate from the server's chain, or update the client's TLS library and ca-certificates.",
	},
	{
		reason: inspect.ReasonNegativeSerial, command: setVariable("GODEBUG", "x509negativeserial=1"),
		says:   "{server} served a certificate with a negative serial number, which Go refuses since 1.23",
		advice: "Set GODEBUG=x509negativeserial=1 for Go programs such as Terraform. Then have the issuer updated: it is most often a proxy that inspects TLS.",
	},
	{
		reason: inspect.ReasonMalformedCertificate,
		says:   "{server} served a certificate that Go cannot parse ({observed})",
		advice: "Have the certificate issued again by a current tool.",
	},
	{
		reason: inspect.ReasonCertificateVaries, cure: anyCure,
		says: "{fault}, but only on some connections: others to the same address get a good one[ (seen within {tries} handshakes)]",
		advice: "The fault is intermittent, and DNS is not the cause: one of the servers behind {server} has the wrong certificate. " +
			"Send this evidence to whoever runs its load balancer. {decrypt}",
	},
}
