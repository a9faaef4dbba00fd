package catalog

import (
	"net/http"
	"slices"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	aRecord       = "A TLS record [upload:to][!upload:from] {server}"
	theConnection = "The connection to {server}"
	// firstSteps start the advice on a broken transfer.
	firstSteps  = "[spared:Nothing is needed now.] {decrypt} "
	suspectPath = firstSteps + "Something on the path alters bytes: most often a VPN, a firewall, or the network card's offloading."
	// anyCure is that of a transfer which broke by chance.
	anyCure = Reconnect | Rerun | Decrypt
)

var transferRows = slices.Concat([]row{{
	when: func(f finding) bool { return f.Obstacle == inspect.ObstacleNeedsTunnel }, cure: Rerun,
	says: "An intercepted request to {server} failed[ ({details})]", advice: " ",
}, {
	kind: inspect.ServerError, when: func(f finding) bool { return f.Status == http.StatusTooManyRequests && !healed(f) },
	says: "{server} answered a read with 429, too many requests[, {tries} times]", advice: adviseRateLimit,
}, {
	kind: inspect.ServerError, when: probable, cure: Rerun, says: "{server} answered with 502, 503 or 504, to judge by the command's words",
}, {
	kind: inspect.ServerError, cure: Rerun, says: "{server} answered a read with {status}[, {tries} times]",
	advice: "[spared:Nothing is needed now.] The server or its load balancer was in trouble. {again}",
}}, ofKind(inspect.BadRecordMAC, []row{
	// A tunnel also counts the bytes that were on their way behind the damaged record.
	{cause: inspect.CauseTwoAlerts, cure: anyCure, says: aRecord + " probably arrived damaged[ within the first {offset}], to judge by how the client hung up"},
	{cause: inspect.CauseCommandSaid, cure: anyCure, says: aRecord + " probably arrived damaged[ within the first {offset}], since the command reported a bad record MAC"},
	{
		cause: inspect.CauseDropped, cure: anyCure,
		says: "The client broke off a download from {server}[ {progress}] with more on its way, and the command failed, as happens when a TLS record arrives damaged",
	},
	{cause: inspect.CauseBadHeader, cure: anyCure, says: aRecord + " arrived with a damaged header[ {progress}]"},
	{cure: anyCure, says: aRecord + "[probable: probably] arrived damaged[ {progress}]"},
	{
		when:   func(f finding) bool { return f.Gateway != "" },
		advice: firstSteps + "The link protects the way to {gateway}, so the cause lies beyond the gateway, or between the program and tlsmedic: move the gateway further out.",
	},
	{when: tunnelled, advice: suspectPath},
	{advice: suspectPath, command: stopOffload},
}), ofKind(inspect.ConnectionLost, []row{
	{
		cause: inspect.CauseCut, when: func(f finding) bool { return probable(f) && conditions["upload"](f) }, cure: anyCure,
		says:   theConnection + " was closed in the middle of an upload[, within the first {offset}]",
		advice: "Look for a limit on a request's size or time in {host} or its load balancer, or in a firewall on the way. {again}",
	},
	{cause: inspect.CauseReset, cure: anyCure, says: theConnection + " was reset[ {progress}]"},
	{cause: inspect.CauseCut, cure: anyCure, says: theConnection + " was closed too early[ {progress}]"},
	{
		cause: inspect.CauseGoAway, cure: anyCure, says: "{server} sent GOAWAY, and closed the connection in the middle of a reply",
		advice: firstSteps + "The server or its load balancer ends a connection after so many requests or so long, and does not wait for the last replies: have it drain first.",
	},
	{
		cause: inspect.CauseSilent, when: func(f finding) bool { return f.Quiet > 0 && f.Offset == 0 }, cure: Rerun,
		says:   "{server} completed the handshake, but then left the client waiting for an answer for {quiet}, until it gave up",
		advice: "The network carried the handshake, so look at the server and its backends, or raise the client's timeout.",
	},
	{
		cause: inspect.CauseSilent, cure: Rerun | Decrypt, says: theConnection + " stalled[ {progress}][, and was silent for {quiet} until the client gave up]",
		advice: firstSteps + "Look for a NAT gateway or firewall that forgets idle connections (Azure's does after 4 minutes), or a VPN whose MTU is too large. " +
			"If the server is merely slow, raise [tunnelled:the client's timeout][!tunnelled:--stall-timeout].",
	},
	{
		cause: inspect.CauseSlow, cure: Rerun, says: "The client timed out on a download from {server}[ {progress}] that was slow but still flowing[ ({details})]",
		advice: "Raise the client's timeout, or fetch from a nearer mirror or cache.",
	},
	{
		cause: inspect.CauseStreamReset, cure: anyCure, says: "An HTTP/2 stream from {server} was reset[ {progress}][ ({details})]",
		advice: firstSteps + "The server or its load balancer gave the request up: its log should say why.",
	},
	{
		cause: inspect.CauseUnterminated, says: "A body of unknown length from {server} ended[ {progress}] with no TLS close_notify, so it may be incomplete",
		advice: "Check the result against a checksum. Have the server send a Content-Length, or use chunked encoding, so that a cut can be told from the end.",
	},
	{
		cure: anyCure, says: theConnection + " was lost[ {progress}][ ({details})]",
		advice: firstSteps + "If it happens again, look for a limit on time or size in a firewall, NAT gateway or load balancer on the way to {server}, or a server that restarts.",
	},
}))

// runReasons come from comparing a fault with the rest of its run, or with the command's words.
var runReasons = []row{
	{
		reason: inspect.ReasonRenegotiation,
		says:   "{server} asked for a second TLS handshake after the request (a renegotiation), which Go programs refuse",
		advice: "Servers do that to ask for a client certificate on some paths only. Have {host} ask in the first handshake, or not at all " +
			"(SSLVerifyClient for the whole virtual host in Apache, clientcertnegotiation in IIS).",
	},
	{reason: inspect.ReasonRateLimited, says: "{server} turned the command away for too many requests, to judge by its words", advice: adviseRateLimit},
	{
		reason: inspect.ReasonWebPage,
		says:   "{server} answered with a web page where data was due, to judge by the command's words",
		advice: "Fetch the same URL with curl -i, and read the page. It is most often a sign-in or error page of {host} or its load balancer, a filter's block page, or a sign of a wrong path.",
	},
	{
		reason: inspect.ReasonIdleDropped, cure: Rerun | Decrypt,
		says:   "{fault}, on a connection that had been idle for {took}, as when a NAT gateway or firewall has forgotten it",
		advice: "Raise the idle timeout of the NAT gateway, firewall or load balancer on the way to {server}, or have the client close idle connections sooner. {again}",
	},
	{
		reason: inspect.ReasonConnectionLimit, cure: Rerun,
		says:   "{fault}, each time with {open} or more connections open to it, and never with fewer",
		advice: "The server, or a firewall or NAT gateway on the way, seems to limit connections. Use fewer at once (terraform -parallelism, pulumi --parallel), or have the limit raised.",
	},
	{
		reason: inspect.ReasonWorkedEarlier, cure: Rerun,
		says:   "{fault}, though {host} had worked {took} earlier in this run",
		advice: "The name and the settings are right. Look for what changed just then: a restart, a VPN that dropped, or a firewall rule that the command itself has made. {again}",
	},
}
