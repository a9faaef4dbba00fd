package explain

import (
	"cmp"
	"strconv"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// ending says what healed the fault, or why nothing did. It may be empty.
func (s writer) ending() string {
	switch {
	case s.Outcome == inspect.Healed:
		return s.remedy()
	case s.clientAccepted():
		return when(s.aboutCertificate(), "the client accepted it")
	case s.adviseParent() != "":
		return "" // The parent stood in the way, so no address was at fault.
	case s.Reason != "" && s.Obstacle != inspect.ObstacleObserveOnly && s.Obstacle != inspect.ObstacleWouldGoPublic:
		return "" // The reason says why no other address would do.
	case s.Obstacle != "":
		return s.obstacle()
	}
	// A name with no address has said it all.
	return when(s.Outcome != "" && s.Kind != inspect.DNSFailure && s.Kind != inspect.PrivateLink, "it could not be healed")
}

func (s writer) aboutCertificate() bool {
	return s.Kind == inspect.WrongCertificate || s.Kind == inspect.UntrustedCertificate ||
		s.Kind == inspect.IncompleteChain || s.Kind == inspect.ExpiredCertificate
}

func (s writer) remedy() string {
	took := when(s.Recovery > 0, " in "+duration(s.Recovery))
	switch s.Remedy {
	case inspect.RemedyReconnect:
		return "a new connection worked"
	case inspect.RemedySmallSegments:
		return "a connection with smaller TCP segments worked"
	case inspect.RemedyResend:
		return "sent the request again, and it worked"
	case inspect.RemedyResumeUpload:
		return "went on with the upload from where the registry had it"
	case inspect.RemedyNewUpload:
		return "sent the layer again in a new upload"
	case inspect.RemedyNextParent:
		return "used the next proxy instead"
	case inspect.RemedyDirect:
		return "went direct instead"
	case inspect.RemedyRerun:
		return "the command passed when it was run again"
	case inspect.RemedyLink:
		return "" // The fault's own words say so.
	case inspect.RemedyRange:
		return "resumed" + took
	case inspect.RemedyRepeat:
		return "fetched the body again, checked the part already delivered, and resumed" + took
	}
	if s.Remedy == inspect.RemedyOtherAddress || s.BetterAddress != "" {
		return "used " + s.name(cmp.Or(s.BetterAddress, "another address")) + when(s.Kind != inspect.DNSFailure && s.Kind != inspect.PrivateLink, " instead") +
			when(len(s.SecondOpinion) > 0, ", from the reference resolver")
	}
	return "it was healed"
}

func (s writer) obstacle() string {
	switch s.Obstacle {
	case inspect.ObstacleObserveOnly:
		return "--observe-only forbids healing"
	case inspect.ObstacleTunnel:
		return "a tunnel cannot repair that"
	case inspect.ObstaclePinned:
		if s.Source == inspect.SourceHostsFile && !s.thisMachine() {
			return "the hosts file pins that address"
		}
		return "the client chose that address itself"
	case inspect.ObstacleOtherSNI:
		return "no other address was tried, since the client's hello names another host"
	case inspect.ObstacleEarlyData:
		return "no other address was tried, since the hello came with early data"
	case inspect.ObstacleParent:
		return "only the parent proxy can choose another address"
	case inspect.ObstacleNoBetterAddress:
		return "no better address was found"
	case inspect.ObstacleWouldGoPublic:
		return s.name(cmp.Or(s.BetterAddress, "another address")) + " was not used, because it is public"
	case inspect.ObstacleEffect:
		return "the request was not sent again, since the server may have acted on it"
	case inspect.ObstacleConditional:
		return "the upload was not sent again, since it is conditional or appends"
	case inspect.ObstacleTooLarge:
		return "the transfer was too large to hold, so it could not be repeated"
	case inspect.ObstacleStream:
		return "a live stream cannot be resumed"
	case inspect.ObstacleChanged:
		return "it could not be resumed, since the content had changed"
	case inspect.ObstacleStatus:
		return "it could not be healed, since the second request got another status" + s.detail()
	case inspect.ObstacleNoProgress:
		return "gave up after several attempts brought no new byte"
	case inspect.ObstacleRetryTime:
		return "no attempt came through whole within --retry-time" + when(s.Tries > 1, " ("+strconv.Itoa(s.Tries)+" were made)")
	case inspect.ObstacleNeedsTunnel:
		return "the server must speak with the client itself, so the host is tunnelled from now on"
	case inspect.ObstacleUntrustedCA:
		return "it was only tunnelled, since this client would not accept tlsmedic's CA"
	case inspect.ObstacleNoConnection:
		return "no new connection could be made and verified"
	case inspect.ObstacleClientLeft:
		return "the client left before it could be healed"
	}
	return "it could not be healed"
}

// spared reports whether the client never met the fault.
func (s writer) spared() bool { return s.Outcome == inspect.Healed && s.Remedy != inspect.RemedyRerun }

// smallerReplies says how large a reply the link can carry. One of four times the mean clean run passes about once in 55 tries.
func (s writer) smallerReplies() string {
	return when(s.CleanRun > 0, "This link damages about one byte in "+Bytes(s.CleanRun)+", so a reply that cannot be resumed rarely passes above "+Bytes(4*s.CleanRun)+
		". Ask for smaller ones (git clone --depth 1, or a lower s3.multipart_chunksize for the AWS CLI), or raise --retry-time.")
}

func (s writer) suggestLink() string {
	return when(s.Kind == inspect.BadRecordMAC && s.Gateway == "",
		"A protected link to a gateway beyond the fault heals any traffic: see --upstream-proxy quic://HOST:PORT in docs/link.md.")
}

// adviseObstacle says what would let the fault be healed next time, where the user has a say in that.
func (s writer) adviseObstacle() string {
	if s.spared() || s.clientAccepted() {
		return ""
	}
	switch s.Obstacle {
	case inspect.ObstacleObserveOnly:
		return "Without --observe-only, tlsmedic heals what it safely can."
	case inspect.ObstacleWouldGoPublic:
		return "If this traffic may leave the private network, --allow-public-fallback lets tlsmedic use " +
			s.name(cmp.Or(s.BetterAddress, "the public address")) + "."
	case inspect.ObstacleEffect, inspect.ObstacleConditional:
		return sentences("See whether the request took effect before you repeat it.", s.suggestLink())
	case inspect.ObstacleNoProgress, inspect.ObstacleRetryTime:
		return sentences(s.smallerReplies(), s.suggestLink())
	case inspect.ObstacleNeedsTunnel:
		return "Run the command again. To leave the host alone for good, add --no-intercept " + s.host() + "."
	case inspect.ObstacleTooLarge:
		return sentences("Free disk space for temporary files, or transfer smaller parts, so that tlsmedic can hold one.", s.suggestLink())
	case inspect.ObstacleStream:
		return sentences("The client must open the stream again itself.", s.suggestLink())
	case inspect.ObstacleChanged:
		return "Run the command again; a URL that names a fixed version can be resumed."
	case inspect.ObstacleStatus:
		return "A signed link may have expired, or be good for one use only: run the command again."
	case inspect.ObstacleClientLeft:
		return "A longer timeout in the client leaves more time to heal."
	}
	return ""
}
