package resume

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/cloud"
)

// azureState holds the writes to Azure Blob Storage that have one effect however often they are sent. Terraform's
// azurerm backend makes them all. Releasing a lease is not among them: a second release is refused.
var azureState = protocol{effect: effectOnce, claims: func(x *exchange) bool {
	req := x.call.Request
	if req.Method != http.MethodPut || cloud.OfHost(x.route.Target.Host) != cloud.AzureBlob || req.Header.Get("X-Ms-Version") == "" || hasCondition(req) {
		return false
	}
	query, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil { // What cannot be read may name another operation.
		return false
	}
	leased := req.Header.Get("X-Ms-Lease-Id") != ""
	for name := range query {
		if !slices.Contains(azureParameters, name) || len(query[name]) > 1 {
			return false
		}
	}
	switch query.Get("comp") {
	case "lease": // Azure grants a lease again to the ID that holds it.
		return req.Header.Get("X-Ms-Lease-Action") == "acquire" && req.Header.Get("X-Ms-Proposed-Lease-Id") != "" && req.Header.Get("X-Ms-Lease-Duration") == "-1"
	case "": // Only the holder of a lease can write the blob, so the same bytes overwrite nobody else's.
		return leased && req.Header.Get("X-Ms-Blob-Type") == "BlockBlob" && req.Header.Get("X-Ms-Copy-Source") == ""
	case "metadata": // The same goes for its metadata, which is replaced whole.
		return leased
	}
	return false
}}

// azureParameters are "comp", a timeout, and those of a shared access signature.
var azureParameters = strings.Fields("comp timeout sv ss srt sr sp se st si sip spr sig sdd ses skoid sktid skt ske sks skv saoid suoid scid")
