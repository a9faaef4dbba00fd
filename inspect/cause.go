package inspect

// A Cause says how a fault showed itself. It refines a finding's [Kind].
type Cause string

// Causes of [DNSFailure], [PrivateLink] and [DNSStrayRecord].
const (
	CauseNoSuchName     Cause = "no_such_name"    // NXDOMAIN
	CauseNoAddress      Cause = "no_address"      // the name exists, with no A or AAAA record
	CauseResolverSilent Cause = "resolver_silent" // no usable reply came
	CauseResolverError  Cause = "resolver_error"  // SERVFAIL, REFUSED or the like, in Detail
	CauseWrongQuestion  Cause = "wrong_question"  // a reply answered another question
	CausePublicPath     Cause = "public_path"     // a private-link name led to a public address; Status is 403 if that was its answer
)

// Causes of [HandshakeFailed], [LargeHelloDropped] and [ConnectionLost].
const (
	CauseRefused        Cause = "refused"          // nothing listens there
	CauseUnreachable    Cause = "unreachable"      // no route, or no answer to the TCP handshake
	CauseReset          Cause = "reset"            // a TCP reset
	CauseCut            Cause = "cut"              // closed too early
	CauseSilent         Cause = "silent"           // no answer to a hello, or a stall in a body
	CauseServerAlert    Cause = "server_alert"     // the alert's name is in Detail
	CauseClientAlert    Cause = "client_alert"     // the alert's name is in Detail, if it was sent in the clear
	CauseNotTLS         Cause = "not_tls"          // the server answered a hello with something else
	CauseStreamReset    Cause = "stream_reset"     // an HTTP/2 stream ended in an error, named in Detail
	CauseGoAway         Cause = "go_away"          // an HTTP/2 server sent GOAWAY, and closed before a reply was whole
	CauseSlow           Cause = "slow"             // the client ran out of time on a download that was still flowing, or on a look-up
	CauseUnterminated   Cause = "unterminated"     // a close-delimited body ended with no close_notify
	CauseNoDescriptors  Cause = "no_descriptors"   // the proxy itself ran out of file descriptors
	CauseForbidden      Cause = "forbidden"        // this machine's firewall or sandbox denied the connection
	CauseNoLocalAddress Cause = "no_local_address" // this machine had no address or port to connect from
	CauseOther          Cause = "other"            // see Detail
)

// Causes of [HandshakeFailed] that lie with a parent proxy.
const (
	CauseParentUnreachable Cause = "parent_unreachable" // Detail says why
	CauseParentRefused     Cause = "parent_refused"     // its status is in Detail
	CauseParentWantsLogin  Cause = "parent_wants_login" // 407, and there were no credentials to send
	CauseParentBadLogin    Cause = "parent_bad_login"   // 407 to the credentials that were sent
	CauseParentScheme      Cause = "parent_scheme"      // 407 with no offer of Basic, NTLM or Negotiate; the schemes are in Detail
	CauseParentNoIdentity  Cause = "parent_no_identity" // no NTLM or Negotiate login could be made; Detail says why
	CausePAC               Cause = "pac_failed"         // Detail is a clause that starts "the PAC file"
)

// Causes of [HandshakeFailed] and [ConnectionLost] that lie with the protected link.
const (
	CauseLinkSilent    Cause = "link_silent"    // the gateway does not answer over UDP
	CauseLinkClosed    Cause = "link_closed"    // nothing takes links at the gateway's address
	CauseLinkKey       Cause = "link_key"       // the two ends have no key in common
	CauseLinkRestarted Cause = "link_restarted" // the gateway lost the link's state
)

// Causes of [BadRecordMAC] and [CANotTrusted]. The latter also has [CauseClientAlert].
const (
	CauseBadMAC      Cause = "bad_mac"      // a record failed its integrity check
	CauseBadHeader   Cause = "bad_header"   // a record's type, version or length was damaged
	CauseTwoAlerts   Cause = "two_alerts"   // a tunnel ended the way Go ends one after a bad MAC
	CauseCommandSaid Cause = "command_said" // the command's stderr told of a bad MAC
	CauseDropped     Cause = "dropped"      // the client left in the middle of a download, and the command failed
	CauseNoRequest   Cause = "no_request"   // the client keeps closing without a request
)

// A Direction is the way that a damaged record was travelling.
type Direction string

// The directions, as the client sees them.
const (
	Download Direction = "download"
	Upload   Direction = "upload"
)

// A Remedy is what healed a fault.
type Remedy string

// The remedies.
const (
	RemedyOtherAddress  Remedy = "other_address"  // moved to BetterAddress
	RemedyReconnect     Remedy = "reconnect"      // a new connection to the same place
	RemedySmallSegments Remedy = "small_segments" // a new connection with a smaller TCP segment size
	RemedyResend        Remedy = "resend"         // the request was sent again before the client had seen any reply
	RemedyRange         Remedy = "range"          // the rest of the body was fetched with a Range
	RemedyRepeat        Remedy = "repeat"         // the body was fetched again, and its prefix checked and skipped
	RemedyResumeUpload  Remedy = "resume_upload"  // a registry upload went on from where the registry had it
	RemedyNewUpload     Remedy = "new_upload"     // a layer was sent again in a new upload
	RemedyNextParent    Remedy = "next_parent"    // the next proxy on the list was used
	RemedyDirect        Remedy = "direct"         // the connection was made with no parent
	RemedyLink          Remedy = "link"           // the protected link sent damaged packets again
	RemedyRerun         Remedy = "rerun"          // the command passed when it was run again
)

// An Obstacle is why a fault was not healed.
type Obstacle string

// The obstacles.
const (
	ObstacleObserveOnly     Obstacle = "observe_only"
	ObstacleTunnel          Obstacle = "tunnel"            // the host is not intercepted
	ObstaclePinned          Obstacle = "pinned"            // a hosts-file entry or an IP literal fixes the address
	ObstacleOtherSNI        Obstacle = "other_sni"         // the SNI is not the CONNECT host
	ObstacleEarlyData       Obstacle = "early_data"        // the hello came with early data
	ObstacleParent          Obstacle = "parent"            // the parent proxy chooses the address
	ObstacleNoBetterAddress Obstacle = "no_better_address" // every other address failed too, or there was none
	ObstacleWouldGoPublic   Obstacle = "would_go_public"   // the only other address is public, and the name's own is private
	ObstacleEffect          Obstacle = "may_have_effect"   // the origin may have acted on the request
	ObstacleConditional     Obstacle = "conditional"       // a PUT that is conditional, or appends
	ObstacleTooLarge        Obstacle = "too_large"         // an upload or a git pack was too large to hold
	ObstacleStream          Obstacle = "stream"            // an event stream, gRPC call or upgrade
	ObstacleChanged         Obstacle = "content_changed"   // the second reply was another version
	ObstacleStatus          Obstacle = "status_changed"    // the second reply had another Status
	ObstacleNoProgress      Obstacle = "no_progress"       // attempt after attempt brought no new byte
	ObstacleNoConnection    Obstacle = "no_connection"     // no new connection could be made and verified
	ObstacleClientLeft      Obstacle = "client_left"       // the client gave up first
	ObstacleRetryTime       Obstacle = "retry_time"        // damage struck at different places for all the time allowed
	ObstacleNeedsTunnel     Obstacle = "needs_tunnel"      // the server must speak with the client itself; Detail says why
	ObstacleUntrustedCA     Obstacle = "untrusted_ca"      // the host is tunnelled, since the client trusts only the system's store
)

// Undecrypted is why a connection was tunnelled, although decrypting it might have healed it.
type Undecrypted string

// The reasons not to decrypt.
const (
	UndecryptedYet        Undecrypted = "not_yet"    // "auto" had seen no damage so far
	UndecryptedExcluded   Undecrypted = "excluded"   // a flag, or an earlier failure, keeps the host tunnelled
	UndecryptedUnverified Undecrypted = "unverified" // its certificate does not verify here
	UndecryptedServer     Undecrypted = "server"     // the server wants a client certificate, or has a flaw that clients must judge
	UndecryptedClient     Undecrypted = "client"     // the client has roots or a protocol of its own
	UndecryptedMemory     Undecrypted = "memory"     // too many others were being decrypted for the memory limit
)
