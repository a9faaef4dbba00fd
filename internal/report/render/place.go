package render

import (
	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/cloud"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// A stage is a place on the way from a client to a certificate.
type stage string

const (
	stageClient      stage = "Client"
	stageMachine     stage = "This machine"
	stageName        stage = "Name"
	stageChain       stage = "DNS chain"
	stageNetwork     stage = "Network"
	stageAddress     stage = "Address"
	stageCertificate stage = "Certificate"
)

var stageOfKind = map[inspect.Kind]stage{
	inspect.CANotTrusted:         stageClient,
	inspect.SNIMismatch:          stageName,
	inspect.DNSServiceMismatch:   stageChain,
	inspect.DNSStrayRecord:       stageChain,
	inspect.DNSFailure:           stageChain,
	inspect.PrivateLink:          stageChain,
	inspect.LargeHelloDropped:    stageNetwork,
	inspect.BadRecordMAC:         stageNetwork,
	inspect.ConnectionLost:       stageNetwork,
	inspect.DamagedPackets:       stageNetwork,
	inspect.ServerError:          stageAddress,
	inspect.HandshakeFailed:      stageAddress,
	inspect.UntrustedCertificate: stageCertificate,
	inspect.IncompleteChain:      stageCertificate,
	inspect.ExpiredCertificate:   stageCertificate,
}

// stageOfPlace covers what [inspect.Diagnosis.Place] returns.
var stageOfPlace = map[string]stage{
	"client": stageClient, "machine": stageMachine, "dns": stageChain, "path": stageNetwork, "server": stageAddress, "certificate": stageCertificate,
}

// blamed returns the stage that has to change, which need not be the one where the fault showed.
func blamed(i report.Item) stage {
	switch e := &i.Evidence; {
	case e.Reason != "":
		return stageOfPlace[e.Place()]
	case i.Kind == inspect.WrongCertificate:
		return blamedForWrongCertificate(i.Target.Host, e)
	case e.Cause == inspect.CauseClientAlert:
		return stageClient
	case e.Cause == inspect.CauseNoDescriptors:
		return stageMachine
	case i.Kind == inspect.HandshakeFailed && e.Address == "" && e.Parent+e.Gateway != "":
		return stageNetwork
	}
	return stageOfKind[i.Kind]
}

// blamedForWrongCertificate blames the certificate only where nothing says that the name led to the wrong server.
func blamedForWrongCertificate(host string, e *inspect.Evidence) stage {
	_, _, dottedBucket := cloud.DottedBucket(host)
	private, isPrivate := cloud.ParsePrivate(host)
	switch {
	case e.SNI != "" || e.Source == inspect.SourceLiteral || dottedBucket || isPrivate && !private.InURL:
		return stageName
	case e.Inspector != "":
		return stageNetwork
	case e.ExpectedService != "" || e.Source == inspect.SourceHostsFile || len(e.Strays) > 0 || e.SearchDomain+e.BetterAddress+e.Neighbour != "":
		return stageChain
	}
	return stageCertificate
}
