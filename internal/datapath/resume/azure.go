package resume

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

// These writes to Azure Blob Storage have one effect however often they are sent. Terraform's azurerm backend makes them all.
var (
	azureState = protocol{effect: effectOnce, review: (*exchange).noteLease, claims: func(x *exchange) bool {
		comp, ok := x.blobWrite()
		header := x.call.Header
		leased := ok && header.Get("X-Ms-Lease-Id") != ""
		switch comp {
		case "lease": // Azure grants a lease again to the ID that holds it.
			return ok && header.Get("X-Ms-Lease-Action") == "acquire" && header.Get("X-Ms-Proposed-Lease-Id") != "" && header.Get("X-Ms-Lease-Duration") == "-1"
		case "": // Only the holder of a lease can write the blob, so the same bytes overwrite nobody else's.
			return leased && header.Get("X-Ms-Blob-Type") == "BlockBlob" && header.Get("X-Ms-Copy-Source") == ""
		}
		return leased && comp == "metadata" // The same goes for its metadata, which is replaced whole.
	}}

	// A release names its lease, so a second one ends nobody else's.
	azureRelease = protocol{effect: effectOnce, review: (*exchange).reviewRelease, claims: func(x *exchange) bool {
		if comp, ok := x.blobWrite(); !ok || comp != "lease" || x.call.Header.Get("X-Ms-Lease-Action") != "release" {
			return false
		}
		_, held := x.healer.leases.Get(x.blobLease())
		return held
	}}
)

// azureParameters are "comp", a timeout, and those of a shared access signature.
var azureParameters = strings.Fields("comp timeout sv ss srt sr sp se st si sip spr sig sdd ses skoid sktid skt ske sks skv saoid suoid scid")

// blobWrite returns the operation of an unconditional PUT to Azure Blob Storage, if nothing in its query is unknown.
func (x *exchange) blobWrite() (comp string, ok bool) {
	req := x.call.Request
	if req.Method != http.MethodPut || cloud.OfHost(x.route.Target.Host) != cloud.AzureBlob || req.Header.Get("X-Ms-Version") == "" || hasCondition(req) {
		return "", false
	}
	query, err := url.ParseQuery(req.URL.RawQuery)
	for name := range query {
		if !slices.Contains(azureParameters, name) || len(query[name]) > 1 {
			return "", false
		}
	}
	return query.Get("comp"), err == nil // What cannot be read may name another operation.
}

// leaseProofLife is how long a write that Azure accepted shows that its lease is held. Terraform makes one just before a release.
const leaseProofLife = 10 * time.Second

type blobLease struct{ host, path, id string }

func (x *exchange) blobLease() blobLease {
	header := x.call.Header
	return blobLease{x.route.Target.Host, x.call.URL.Path, cmp.Or(header.Get("X-Ms-Lease-Id"), header.Get("X-Ms-Proposed-Lease-Id"))}
}

func (x *exchange) noteLease(reply *http.Response) error {
	if reply.StatusCode < http.StatusMultipleChoices {
		x.healer.leases.Put(x.blobLease(), struct{}{}, leaseProofLife)
	} else {
		x.healer.leases.Delete(x.blobLease())
	}
	return nil
}

// reviewRelease turns "there is no such lease" into success if the release has been sent before. The
// lease was held a moment ago, so that refusal is Azure's word that the first release has worked.
func (x *exchange) reviewRelease(reply *http.Response) error {
	x.healer.leases.Delete(x.blobLease())
	code := reply.Header.Get("X-Ms-Error-Code")
	gone := code == "LeaseNotPresentWithLeaseOperation" || code == "LeaseIdMismatchWithLeaseOperation"
	if x.reached != reachedWhole || reply.StatusCode != http.StatusConflict || !gone {
		return nil
	}
	if _, err := io.Copy(io.Discard, x.attempt); err != nil {
		return err
	}
	reply.StatusCode, reply.Status, reply.ContentLength, reply.TransferEncoding = http.StatusOK, "200 OK", 0, nil
	for _, name := range []string{"X-Ms-Error-Code", "Content-Type", "Transfer-Encoding"} {
		reply.Header.Del(name)
	}
	reply.Header.Set("Content-Length", "0")
	return nil
}
