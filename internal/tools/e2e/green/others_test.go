//go:build heavy

package green_test

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

func TestSkopeoPushesAndPulls(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]lab.Damage{"push": lab.FlipUp, "pull": lab.FlipDown} {
		t.Run(name, func(t *testing.T) {
			e2e.Tool(t, "skopeo")
			a := e2e.NewAgent(t)
			address := a.SpareAddress()
			settings := fmt.Appendf(nil, "version: 0.1\nstorage:\n  filesystem:\n    rootdirectory: %s\nhttp:\n  addr: %s\n  relativeurls: true\n", a.Path("blobs"), address)
			a.Start(address, e2e.Tool(t, "docker-registry"), "serve", a.Write("registry.yml", settings))
			registry := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
			registry.ErrorLog = log.New(io.Discard, "", 0)
			registry.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
			a.Site("images.test", &lab.Origin{Handler: registry, Link: lab.Random(1, damage, mean)})

			a.Write("layer/blob", lab.Bytes(1, 8<<20))
			a.Sh("tar -cf layer.tar layer")
			image := "docker://" + a.HostPort("images.test") + "/app:1"
			wantGreen(a, "copy='skopeo --insecure-policy copy -q'; $copy tarball:layer.tar "+image+"; $copy "+image+" dir:pulled")
		})
	}
}

// The AWS CLI signs the Range of each 8 MiB part, so each needs one clean pass.
func TestAWSCLIDownloadsInSignedParts(t *testing.T) {
	e2e.Tool(t, "aws")
	a, object := e2e.NewAgent(t), lab.Bytes(1, 20<<20)
	a.Site("s3.test", &lab.Origin{Link: lab.Random(1, lab.FlipDown, mean), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"one"`)
		w.Header().Set("Content-Type", "binary/octet-stream")
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(object))
	})})
	a.Env = append(a.Env, "AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=example", "AWS_DEFAULT_REGION=us-east-1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CA_BUNDLE="+a.Path("roots.pem"))
	wantGreen(a, "aws --endpoint-url "+a.URL("s3.test", "")+" s3 cp --no-progress s3://bucket/object out")
	if !bytes.Equal(a.Read("out"), object) {
		t.Error("the object differs")
	}
}

// A parent POM is the one thing that Maven fetches with no plugin.
func TestMavenFetchesItsParent(t *testing.T) {
	e2e.Tool(t, "mvn")
	a := e2e.NewAgent(t)
	const identity = "<groupId>test.lab</groupId><artifactId>parent</artifactId><version>1</version>"
	parent := fmt.Appendf(nil, "<project><modelVersion>4.0.0</modelVersion>%s<packaging>pom</packaging><description>%s</description></project>",
		identity, base64.StdEncoding.EncodeToString(lab.Bytes(1, 9<<20)))
	a.Site("maven.test", &lab.Origin{Link: lab.Random(1, lab.FlipDown, mean), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha1") {
			fmt.Fprintf(w, "%x", sha1.Sum(parent))
		} else {
			lab.File(parent).ServeHTTP(w, r)
		}
	})})
	a.Write("pom.xml", []byte("<project><modelVersion>4.0.0</modelVersion><parent>"+identity+"<relativePath/></parent><artifactId>app</artifactId><packaging>pom</packaging></project>"))
	a.Write("settings.xml", fmt.Appendf(nil, "<settings><localRepository>%s</localRepository><mirrors><mirror><id>lab</id><mirrorOf>*</mirrorOf><url>%s</url></mirror></mirrors></settings>",
		a.Path("m2"), a.URL("maven.test", "/")))
	a.Sh("keytool -importcert -noprompt -file roots.pem -keystore roots.p12 -storepass changeit")
	a.Env = append(a.Env, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=changeit -Djavax.net.ssl.trustStore="+a.Path("roots.p12"))
	wantGreen(a, "mvn --batch-mode --strict-checksums --settings settings.xml validate")
}
