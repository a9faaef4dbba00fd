package sdk_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	bucket    = "state"
	region    = "eu-west-1"
	s3Host    = bucket + ".s3." + region + ".amazonaws.com"
	secretKey = "the lab's secret key"
	// objectKey has what a proxy might tidy, and so break the signature.
	objectKey = "env:/prod//../a b+ü%2f=.tfstate"
)

var sigV4Header = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=\w+/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// sigV4Signed follows "Authenticating Requests (AWS Signature Version 4)" in the S3 API reference.
func sigV4Signed(r *http.Request) bool {
	parts := sigV4Header.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}
	scope, signedHeaders, signature := parts[1], parts[2], parts[3]
	path, _, _ := strings.Cut(r.RequestURI, "?")
	lines := []string{r.Method, path, strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	header := r.Header.Clone()
	header.Set("Host", r.Host)
	for name := range strings.SplitSeq(signedHeaders, ";") {
		lines = append(lines, name+":"+strings.Join(header.Values(name), ","))
	}
	lines = append(lines, "", signedHeaders, header.Get("X-Amz-Content-Sha256"))

	key := []byte("AWS4" + secretKey)
	for step := range strings.SplitSeq(scope, "/") {
		key = sign(key, step)
	}
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	return signature == fmt.Sprintf("%x", sign(key, text))
}

// awsChunked reads the encoding in which the SDK uploads, and checks the CRC that trails it.
func awsChunked(r *http.Request) ([]byte, error) {
	body := bufio.NewReader(r.Body)
	content, err := io.ReadAll(httputil.NewChunkedReader(body))
	if err != nil {
		return nil, err
	}
	crc := crc32.NewIEEE()
	crc.Write(content)
	trailer, err := io.ReadAll(body)
	if err == nil && strings.TrimSpace(string(trailer)) != "x-amz-checksum-crc32:"+base64.StdEncoding.EncodeToString(crc.Sum(nil)) {
		err = errors.New("wrong checksum")
	}
	return content, err
}

type amazon struct {
	*scene
	store  *store
	origin *lab.Origin
	s3     *s3.Client
}

func startS3(t *testing.T, object []byte, link *lab.Link) amazon {
	l := lab.Start(t)
	a := amazon{store: &store{t: t, signed: sigV4Signed, decode: awsChunked, created: http.StatusOK, object: object}}
	a.origin = l.Site(s3Host, &lab.Origin{Handler: a.store, Link: link})
	a.scene = intercept(t, l, s3Host)
	a.s3 = s3.New(s3.Options{
		Region:                     region,
		HTTPClient:                 a.client,
		Retryer:                    aws.NopRetryer{},
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "LABKEY", SecretAccessKey: secretKey}, nil
		}),
	})
	return a
}

func (a amazon) get(t *testing.T, byteRange *string) io.ReadCloser {
	t.Helper()
	resp, err := a.s3.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(bucket), Key: new(objectKey), Range: byteRange})
	check(t, err)
	return resp.Body
}

// The proxy may add a Range that the signature does not cover, but must not change one that it does.
func TestS3Get(t *testing.T) {
	object := lab.Bytes(3, objectSize)
	for name, damage := range downloadDamage {
		t.Run("whole/"+name, func(t *testing.T) {
			a := startS3(t, object, lab.Once(damage, damageAt))
			wantBody(t, a.get(t, nil), object)
			a.wantHealed(t, a.origin.Link, inspect.RemedyRange)
		})
		t.Run("ranged/"+name, func(t *testing.T) {
			a := startS3(t, object, lab.Once(damage, damageAt))
			wantBody(t, a.get(t, new(fmt.Sprintf("bytes=%d-%d", rangeStart, rangeStart+rangeSize-1))), object[rangeStart:][:rangeSize])
			a.wantHealed(t, a.origin.Link, inspect.RemedyRepeat)
		})
	}
}

func TestS3Put(t *testing.T) {
	// From 2 MiB on, the SDK sends "Expect: 100-continue".
	for name, size := range map[string]int{"at once": 1 << 20, "after 100 Continue": objectSize} {
		t.Run(name, func(t *testing.T) {
			content := lab.Bytes(4, size)
			a := startS3(t, nil, lab.Once(lab.FlipUp, damageAt))
			_, err := a.s3.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new(bucket), Key: new(objectKey), Body: bytes.NewReader(content)})
			check(t, err)
			a.store.wantUploads(t, 1, content)
			a.wantHealed(t, a.origin.Link, inspect.RemedyResend)
		})
	}
}

// The other tests mean something only if this origin would catch a proxy that moves a signed Range.
func TestS3OriginNoticesAChangedRange(t *testing.T) {
	a := startS3(t, []byte("state"), nil)
	wantBody(t, a.get(t, new("bytes=1-3")), []byte("tat"))
	r := a.origin.Requests()[0]
	if r.Header.Set("Range", "bytes=2-3"); sigV4Signed(r) {
		t.Error("the signature still holds")
	}
}
