package catalog

import (
	"cmp"
	"net/http"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const suggestLink = "[link would help: A protected link to a gateway beyond the fault heals any traffic: see --upstream-proxy quic://HOST:PORT in docs/link.md.]"

// remedies end the summary of a fault that was healed.
var remedies = map[inspect.Remedy]string{
	inspect.RemedyOtherAddress:  "used {better address}[had address: instead][second opinion:, from the reference resolver]",
	inspect.RemedyReconnect:     "a new connection worked",
	inspect.RemedySmallSegments: "a connection with smaller TCP segments worked",
	inspect.RemedyResend:        "sent the request again, and it worked",
	inspect.RemedyRange:         "resumed[ in {recovery}]",
	inspect.RemedyRepeat:        "fetched the body again, checked the part already delivered, and resumed[ in {recovery}]",
	inspect.RemedyResumeUpload:  "went on with the upload from where the registry had it",
	inspect.RemedyNewUpload:     "sent the layer again in a new upload",
	inspect.RemedyNextParent:    "used the next proxy instead",
	inspect.RemedyDirect:        "went direct instead",
	inspect.RemedyLink:          "", // The fault's own words say so.
	inspect.RemedyRerun:         "the command passed when it was run again",
}

// An obstacle ends the summary of a fault that was not healed. Its advice is what would let that be healed next time.
type obstacle struct {
	outcome      inspect.Outcome
	says, advice string
}

const (
	adviseRateLimit = "The server limits how often it is asked: wait, log in to it, or make fewer requests at once."
	checkEffect     = "See whether the request took effect before you repeat it." + suggestLink
	smallerReplies  = "[This link damages about one byte in {clean run}, so a reply that cannot be resumed rarely passes above {largest reply}. " +
		"Ask for smaller ones (git clone --depth 1, or a lower s3.multipart_chunksize for the AWS CLI), or raise --retry-time.]" + suggestLink
)

var obstacles = map[inspect.Obstacle]obstacle{
	inspect.ObstacleObserveOnly: {"", "--observe-only forbids healing", "Without --observe-only, tlsmedic heals what it safely can."},
	inspect.ObstacleTunnel:      {"", "a tunnel cannot repair that", ""},
	inspect.ObstacleUntrustedCA: {"", "it was only tunnelled, since this client would not accept tlsmedic's CA", ""},

	inspect.ObstaclePinned:    {inspect.Unsafe, "the client chose that address itself", ""},
	inspect.ObstacleOtherSNI:  {inspect.Unsafe, "no other address was tried, since the client's hello names another host", ""},
	inspect.ObstacleEarlyData: {inspect.Unsafe, "no other address was tried, since the hello came with early data", ""},
	inspect.ObstacleParent:    {inspect.Unsafe, "only the parent proxy can choose another address", ""},
	inspect.ObstacleWouldGoPublic: {inspect.Unsafe, "{better address} was not used, because it is public",
		"If this traffic may leave the private network, --allow-public-fallback lets tlsmedic use {better address}."},
	inspect.ObstacleEffect:      {inspect.Unsafe, "the request was not sent again, since the server may have acted on it", checkEffect},
	inspect.ObstacleConditional: {inspect.Unsafe, "the upload was not sent again, since it is conditional or appends", checkEffect},
	inspect.ObstacleStream:      {inspect.Unsafe, "a live stream cannot be resumed", "The client must open the stream again itself." + suggestLink},
	inspect.ObstacleChanged:     {inspect.Unsafe, "it could not be resumed, since the content had changed", "{again} A URL that names a fixed version can be resumed."},
	inspect.ObstacleNeedsTunnel: {inspect.Unsafe, "the server must speak with the client itself, so the host is tunnelled from now on",
		"{again} To leave the host alone for good, add --no-intercept {host}."},

	inspect.ObstacleNoBetterAddress: {inspect.Failed, "no better address was found", ""},
	inspect.ObstacleTooLarge: {inspect.Failed, "the transfer was too large to hold, so it could not be repeated",
		"Free disk space for temporary files, or transfer smaller parts, so that tlsmedic can hold one." + suggestLink},
	inspect.ObstacleStatus: {inspect.Failed, "it could not be healed, since the second request got another status[ ({status})]",
		"A signed link may have expired, or be good for one use only. {again}"},
	inspect.ObstacleNoProgress:   {inspect.Failed, "gave up after several attempts brought no new byte", smallerReplies},
	inspect.ObstacleRetryTime:    {inspect.Failed, "no attempt came through whole within --retry-time[ ({tries} were made)]", smallerReplies},
	inspect.ObstacleNoConnection: {inspect.Failed, "no new connection could be made and verified", ""},
	inspect.ObstacleClientLeft:   {inspect.Failed, "the client left before it could be healed", "A longer timeout in the client leaves more time to heal."},
}

// OutcomeOf returns how healing ended, where an obstacle stood in its way.
func OutcomeOf(o inspect.Obstacle) inspect.Outcome { return obstacles[o].outcome }

func obstacleOf(f finding) obstacle {
	o := obstacles[f.Obstacle]
	switch {
	case f.Obstacle == inspect.ObstaclePinned && fromHostsFile(f):
		o.says = "the hosts file pins that address"
	case f.Obstacle != inspect.ObstacleStatus:
	case f.Status == http.StatusTooManyRequests:
		o.advice = adviseRateLimit
	case f.Status >= http.StatusInternalServerError:
		o.advice = "The server was in trouble just then. {again}"
	}
	return o
}

// ending says what healed the fault, or why nothing did. It may be empty.
func ending(f finding) string {
	switch {
	case healed(f):
		if remedy, known := remedies[f.Remedy]; known {
			return remedy
		}
		return "it was healed"
	case accepted(f):
		return either(aboutCertificate(f), "the client accepted it", "")
	case f.row(hasSummary).atParent, f.Obstacle == "":
		return ""
	case f.Reason != "" && f.Obstacle != inspect.ObstacleObserveOnly && f.Obstacle != inspect.ObstacleWouldGoPublic:
		return "" // The reason says why no other address would do.
	}
	return cmp.Or(obstacleOf(f).says, "it could not be healed")
}

func aboutCertificate(f finding) bool {
	return f.Kind == inspect.WrongCertificate || f.Kind == inspect.UntrustedCertificate || f.Kind == inspect.IncompleteChain || f.Kind == inspect.ExpiredCertificate
}

// undecrypted says what would get a host decrypted, by why it was not.
var undecrypted = map[inspect.Undecrypted]string{
	inspect.UndecryptedYet:      "auto decrypts {host} from the next try on. To heal the first try on a fresh agent too, list that host.",
	inspect.UndecryptedExcluded: "{host} is kept from being decrypted, by --no-intercept, --no-probe or an earlier failure in hosts.json." + suggestLink,
	inspect.UndecryptedUnverified: "{host} cannot be decrypted, since its certificate does not verify here. " +
		"Give its root to the client in SSL_CERT_FILE, in place of a setting of its own." + suggestLink,
	inspect.UndecryptedServer: "{host} cannot be decrypted, since the server must speak with the client itself, as for a client certificate." + suggestLink,
	inspect.UndecryptedMemory: "This connection was tunnelled for want of memory. Raise the proxy's limit, or open fewer connections at once.",
	inspect.UndecryptedClient: "This client has roots or a protocol of its own, so it cannot be decrypted. Let it take its roots from SSL_CERT_FILE or, if it is Java, from JAVA_TOOL_OPTIONS." + suggestLink,
}

// adviseDecrypting is empty unless decrypting is what the fault lacked.
func adviseDecrypting(f finding) string {
	switch {
	case accepted(f), spared(f), !tunnelled(f) && f.Obstacle != inspect.ObstacleUntrustedCA && f.Reason != inspect.ReasonCertificateVaries:
		return ""
	case f.Obstacle == inspect.ObstacleUntrustedCA:
		return `This client trusts only the system's store: run "tlsmedic trust --intercept all" once, or add --trust-ca to "tlsmedic run" in CI.`
	case f.Undecrypted != "":
		return undecrypted[f.Undecrypted]
	}
	benefit := map[inspect.Kind]string{inspect.BadRecordMAC: "fetch or send the damaged part again", inspect.ConnectionLost: "resume downloads"}[f.Kind]
	return either(f.setup.Inputs, "Set the input intercept: auto (or {host})", "Add --intercept auto (or --intercept {host})") +
		", so that tlsmedic can " + cmp.Or(benefit, "connect again until it gets the good certificate") + "."
}
