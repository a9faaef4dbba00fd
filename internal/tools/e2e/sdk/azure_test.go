package sdk_test

import (
	"bytes"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	account    = "acct"
	accountKey = "the lab's account key"
	blobHost   = account + ".blob.core.windows.net"
)

// sharedKeySigned follows "Authorize with Shared Key" in the Azure Storage REST reference.
func sharedKeySigned(r *http.Request) bool {
	length := ""
	if r.ContentLength > 0 {
		length = strconv.FormatInt(r.ContentLength, 10)
	}
	lines := []string{r.Method, r.Header.Get("Content-Encoding"), r.Header.Get("Content-Language"), length}
	for _, name := range []string{"Content-MD5", "Content-Type", "Date", "If-Modified-Since", "If-Match", "If-None-Match", "If-Unmodified-Since", "Range"} {
		lines = append(lines, r.Header.Get(name))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+r.Header.Get(name))
		}
	}
	path, _, _ := strings.Cut(r.RequestURI, "?")
	lines = append(lines, "/"+account+path)
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, strings.ToLower(name)+":"+query.Get(name))
	}
	signature := base64.StdEncoding.EncodeToString(sign([]byte(accountKey), strings.Join(lines, "\n")))
	return r.Header.Get("Authorization") == "SharedKey "+account+":"+signature
}

type azure struct {
	*scene
	store  *store
	origin *lab.Origin
	blob   *blockblob.Client
}

func startAzure(t *testing.T, object []byte, link *lab.Link) azure {
	l := lab.Start(t)
	readAll := func(r *http.Request) ([]byte, error) { return io.ReadAll(r.Body) }
	a := azure{store: &store{t: t, signed: sharedKeySigned, decode: readAll, created: http.StatusCreated, object: object}}
	a.origin = l.Site(blobHost, &lab.Origin{Handler: a.store, Link: link})
	a.scene = intercept(t, l, blobHost)

	key, err := azblob.NewSharedKeyCredential(account, base64.StdEncoding.EncodeToString([]byte(accountKey)))
	check(t, err)
	service, err := azblob.NewClientWithSharedKeyCredential("https://"+blobHost, key, &azblob.ClientOptions{
		ClientOptions: policy.ClientOptions{Transport: a.client, Retry: policy.RetryOptions{MaxRetries: -1}},
	})
	check(t, err)
	// The SDK escapes the slash, and the signature covers the path as it was sent.
	a.blob = service.ServiceClient().NewContainerClient("state").NewBlockBlobClient("stacks/prod ü+1.json")
	return a
}

// Shared Key signs Range, so the only way to go on is to repeat the request.
func TestAzureDownload(t *testing.T) {
	object := lab.Bytes(1, objectSize)
	for name, damage := range downloadDamage {
		t.Run("whole/"+name, func(t *testing.T) {
			a := startAzure(t, object, lab.Once(damage, damageAt))
			resp, err := a.blob.DownloadStream(t.Context(), nil)
			check(t, err)
			wantBody(t, resp.Body, object)
			a.wantHealed(t, a.origin.Link, inspect.RemedyRepeat)
		})
		t.Run("ranged/"+name, func(t *testing.T) {
			a := startAzure(t, object, lab.Once(damage, damageAt))
			resp, err := a.blob.DownloadStream(t.Context(), &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: rangeStart, Count: rangeSize}})
			check(t, err)
			wantBody(t, resp.Body, object[rangeStart:][:rangeSize])
			a.wantHealed(t, a.origin.Link, inspect.RemedyRepeat)
		})
	}
}

func TestAzureUpload(t *testing.T) {
	content := lab.Bytes(2, objectSize)
	t.Run("blob", func(t *testing.T) {
		a := startAzure(t, nil, lab.Once(lab.FlipUp, damageAt))
		_, err := a.blob.Upload(t.Context(), streaming.NopCloser(bytes.NewReader(content)), nil)
		check(t, err)
		a.store.wantUploads(t, 1, content)
		a.wantHealed(t, a.origin.Link, inspect.RemedyResend)
	})
	t.Run("new blob", func(t *testing.T) {
		a := startAzure(t, nil, lab.Once(lab.FlipUp, damageAt))
		_, err := a.blob.Upload(t.Context(), streaming.NopCloser(bytes.NewReader(content)), &blockblob.UploadOptions{
			AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}},
		})
		check(t, err)
		a.store.wantUploads(t, 1, content)
		a.wantHealed(t, a.origin.Link, inspect.RemedyResend)
	})
	t.Run("block", func(t *testing.T) {
		a := startAzure(t, nil, lab.Once(lab.FlipUp, damageAt))
		_, err := a.blob.StageBlock(t.Context(), "++//AA==", streaming.NopCloser(bytes.NewReader(content)), nil)
		check(t, err)
		a.store.wantUploads(t, 1, content)
		a.wantHealed(t, a.origin.Link, inspect.RemedyResend)
	})
}

func TestAzureConditionalUploadIsNotSentAgain(t *testing.T) {
	a := startAzure(t, nil, lab.Once(lab.FlipUp, damageAt))
	_, err := a.blob.Upload(t.Context(), streaming.NopCloser(bytes.NewReader(lab.Bytes(2, objectSize))), &blockblob.UploadOptions{
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETagAny)}},
	})
	if f := a.oneFault(t, a.origin.Link); err == nil || f.Outcome != inspect.Unsafe || len(a.origin.Requests()) != 1 {
		t.Errorf("%d requests, %v, %+v", len(a.origin.Requests()), err, f)
	}
	a.store.wantUploads(t, 0, nil)
}

// The other tests mean something only if this origin would catch a proxy that adds a Range.
func TestAzureOriginNoticesAnAddedRange(t *testing.T) {
	a := startAzure(t, []byte("state"), nil)
	resp, err := a.blob.DownloadStream(t.Context(), nil)
	check(t, err)
	wantBody(t, resp.Body, []byte("state"))
	r := a.origin.Requests()[0]
	if r.Header.Set("Range", "bytes=1-2"); sharedKeySigned(r) {
		t.Error("the signature still holds")
	}
}
