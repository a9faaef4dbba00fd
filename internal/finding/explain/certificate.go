package explain

import (
	"cmp"
	"time"
)

// trustVariables are the ones that most clients read.
const trustVariables = "SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, REQUESTS_CA_BUNDLE"

func (s writer) issuer() string {
	if s.Issuer == "" {
		return "an unnamed issuer"
	}
	return quote(s.name(s.Issuer))
}

func (s writer) untrusted() string {
	distrust := ", which is not trusted here"
	if s.clientAccepted() {
		distrust = ", which tlsmedic does not trust"
	}
	switch {
	case s.Inspector != "":
		return s.name(s.Inspector) + " is inspecting TLS to " + s.server() + ": the certificate is from " + s.issuer() + distrust
	case s.SelfSigned:
		return s.server() + " served a self-signed certificate" + when(s.Issuer != "", " ("+s.issuer()+")")
	}
	return s.server() + " served a certificate from " + s.issuer() + distrust + s.detail()
}

func (s writer) adviseUntrusted() string {
	const howToTrust = " to the client's trust store (" + trustVariables + ") and to tlsmedic's --ca-file"
	switch {
	case s.clientAccepted():
		return "Nothing is broken. tlsmedic can heal only hosts that it can verify: for that, pass the issuer's root certificate with --ca-file."
	case s.Inspector != "":
		return "Get the " + s.name(s.Inspector) + " root certificate from your IT team and add it" + howToTrust + ", or ask them to exempt " + s.host() + " from inspection."
	case s.SelfSigned:
		return "If the server is yours, give it a certificate from a trusted CA, or add this one" + howToTrust + ". If you did not expect it, do not trust it."
	}
	return "If " + s.issuer() + " is your organisation's CA, add its root certificate" + howToTrust +
		". If it is a public CA, install or update this machine's ca-certificates. If you do not know it, do not trust it."
}

func (s writer) incompleteChain() string {
	return s.server() + " sent its certificate without the intermediate, " + s.issuer() + ", that would link it to a trusted root"
}

func (s writer) adviseIncompleteChain() string {
	return sentences(
		when(s.clientAccepted(), "This client had the intermediate or fetched it, but many cannot."),
		"Have the server send its full chain (fullchain.pem, not cert.pem).",
		"Until then, get the intermediate"+when(s.IssuerHost != "", ", which is published at "+s.name(s.IssuerHost)+",")+
			" and add it to the client's trust store ("+trustVariables+") and to --ca-file.")
}

func (s writer) clock() time.Time { return cmp.Or(s.Clock, s.Time) }

func (s writer) early() bool { return !s.clock().IsZero() && s.clock().Before(s.NotBefore) }

func (s writer) late() bool {
	return !s.NotAfter.IsZero() && (s.clock().IsZero() || s.clock().After(s.NotAfter))
}

func (s writer) expired() string {
	clock := when(!s.clock().IsZero(), " (this machine's clock says "+moment(s.clock())+")")
	switch {
	case s.early():
		return s.server() + " served a certificate that is not valid until " + moment(s.NotBefore) + ", so this machine's clock, which says " + moment(s.clock()) + ", is probably behind"
	case s.late():
		return s.server() + " served a certificate that expired on " + moment(s.NotAfter) + clock
	}
	return s.server() + " served a chain in which an issuer's certificate is outside its dates" + clock
}

func (s writer) adviseExpired() string {
	content := when(s.clientAccepted(), "This client does not seem to check dates, but others will.")
	switch {
	case s.early():
		return sentences(content, "Set this machine's clock; that of a VM or WSL often falls behind during sleep. If the clock is right, the certificate was deployed too early.")
	case s.BetterAddress != "":
		return "Deploy the current certificate on " + s.server() + " too: " + s.name(s.BetterAddress) + " has a valid one. Or remove " + s.server() + " from " + s.record() + "."
	case s.late():
		return sentences(content, "Have the certificate of "+s.host()+" renewed (or its intermediate, if that is the one with this date), and the server reloaded. If this machine's clock is ahead, set it instead.")
	}
	return sentences(content, "Have the server send its issuer's current intermediate, and update this machine's ca-certificates. If this machine's clock is wrong, set it instead.")
}

func (s writer) sniMismatch() string {
	if s.SNI == "" {
		return "The client connected to " + s.host() + " but named no server in its TLS hello"
	}
	return "The client connected to " + s.host() + " but named " + s.name(s.SNI) + " in its TLS hello"
}

func (s writer) adviseSNIMismatch() string {
	return "If that is not intended, correct the client's server-name setting (such as tls-server-name in a kubeconfig, or curl's --connect-to). " +
		"While the names differ, tlsmedic only tunnels the connection, and cannot heal it."
}
