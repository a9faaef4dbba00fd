package explain

import (
	"cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func (s writer) progress() string { return progress(s.Offset, s.Total) }

// faultDetail returns the detail unless it belongs to the obstacle.
func (s writer) faultDetail() string { return when(s.Obstacle != inspect.ObstacleStatus, s.detail()) }

func (s writer) unanswered() bool {
	return s.Cause == inspect.CauseSilent && s.Quiet > 0 && s.Offset == 0
}

// tunnelled reports whether the fault struck where tlsmedic could not see the request.
func (s writer) tunnelled() bool {
	return s.Obstacle == inspect.ObstacleTunnel || s.Cause == inspect.CauseTwoAlerts || s.Cause == inspect.CauseCommandSaid || s.Cause == inspect.CauseDropped
}

func (s writer) badRecord() string {
	way := " from "
	if s.Direction == inspect.Upload {
		way = " to "
	}
	record := "A TLS record" + way + s.server()
	// A tunnel also counts the bytes that were on their way behind the damaged record.
	within := when(s.Offset > 0, " within the first "+Bytes(s.Offset))
	switch s.Cause {
	case inspect.CauseTwoAlerts:
		return record + " probably arrived damaged" + within + ", to judge by how the client hung up"
	case inspect.CauseCommandSaid:
		return record + " probably arrived damaged" + within + ", since the command reported a bad record MAC"
	case inspect.CauseDropped:
		return "The client broke off a download from " + s.server() + s.progress() + " with more on its way, and the command failed, as happens when a TLS record arrives damaged"
	case inspect.CauseBadHeader:
		return record + " arrived with a damaged header" + s.progress()
	}
	return record + when(s.Confidence == inspect.Probable, " probably") + " arrived damaged" + s.progress()
}

func (s writer) adviseBadRecord() string {
	cause := "Something on the path alters bytes: suspect a VPN, a firewall, or the network card's offloading."
	if s.Gateway != "" {
		cause = "The link protects the way to " + s.gateway() + ", so the cause lies beyond the gateway, or between the program and tlsmedic: move the gateway further out."
	}
	return sentences(when(s.spared(), "Nothing is needed now."), s.suggestInterception("fetch or send the damaged part again"), cause)
}

// suggestInterception is empty unless the fault struck a tunnel.
func (s writer) suggestInterception(benefit string) string {
	switch {
	case s.Obstacle == inspect.ObstacleUntrustedCA:
		return `This client trusts only the system's store: run "tlsmedic trust --intercept all" once, or add --trust-ca to "tlsmedic run" in CI.`
	case s.tunnelled() && !s.clientAccepted():
		return "Add --intercept auto (or --intercept " + s.host() + "), so that tlsmedic can " + benefit + "."
	}
	return ""
}

func (s writer) connectionLost() string {
	if s.Obstacle == inspect.ObstacleNeedsTunnel {
		return "An intercepted request to " + s.server() + " failed" + s.detail()
	}
	connection := "The connection to " + s.server()
	switch s.Cause {
	case inspect.CauseReset:
		return connection + " was reset" + s.progress()
	case inspect.CauseCut:
		return connection + " was closed too early" + s.progress()
	case inspect.CauseSilent:
		if s.unanswered() {
			return s.server() + " completed the handshake, but then left the client waiting for an answer for " + duration(s.Quiet) + ", until it gave up"
		}
		return connection + " stalled" + s.progress() + when(s.Quiet > 0, ", and was silent for "+duration(s.Quiet)+" until the client gave up")
	case inspect.CauseSlow:
		return "The client timed out on a download from " + s.server() + s.progress() + " that was slow but still flowing" + s.faultDetail()
	case inspect.CauseLinkRestarted:
		return s.parentFault()
	case inspect.CauseLinkSilent:
		return capital(s.gateway()) + " fell silent, which cut the connection to " + s.host()
	case inspect.CauseStreamReset:
		return "An HTTP/2 stream from " + s.server() + " was reset" + s.progress() + s.faultDetail()
	case inspect.CauseUnterminated:
		return "A body of unknown length from " + s.server() + " ended" + s.progress() + " with no TLS close_notify, so it may be incomplete"
	}
	return connection + " was lost" + s.progress() + s.faultDetail()
}

func (s writer) adviseConnectionLost() string {
	if s.Obstacle == inspect.ObstacleNeedsTunnel || s.adviseParent() != "" {
		return s.adviseParent()
	}
	if s.unanswered() {
		return "The network carried the handshake, so look at the server and its backends, or raise the client's timeout. After a long idle time, a NAT gateway may have forgotten the connection."
	}
	var cause string
	switch s.Cause {
	case inspect.CauseUnterminated:
		return "Check the result against a checksum. Have the server send a Content-Length, or use chunked encoding, so that a cut can be told from the end."
	case inspect.CauseSlow:
		return "Raise the client's timeout, or fetch from a nearer mirror or cache."
	case inspect.CauseSilent:
		cause = "Look for a NAT gateway or firewall that forgets idle connections (Azure's does after 4 minutes), or a VPN whose MTU is too large. " +
			"If the server is merely slow, raise " + cmp.Or(when(s.tunnelled(), "the client's timeout"), "--stall-timeout") + "."
	case inspect.CauseStreamReset:
		cause = "The server or its load balancer gave the request up: its log should say why."
	default:
		cause = "If it happens again, look for a limit on time or size in a firewall, NAT gateway or load balancer on the way to " + s.server() + ", or a server that restarts."
	}
	return sentences(
		when(s.spared(), "Nothing is needed now."),
		s.suggestInterception("resume downloads"),
		cause)
}
