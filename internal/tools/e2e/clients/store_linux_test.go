package clients_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// storeSession runs in a mount namespace, over an empty copy of Debian's store whose one root is the lab's.
// Its curl is given no variable but the proxy's, so it trusts only that store.
const storeSession = `
for folder in /etc/ssl/certs /usr/local/share/ca-certificates /usr/share/ca-certificates /etc/ca-certificates/update.d; do
	mount -t tmpfs none $folder
done
mount --bind /dev/null /etc/ca-certificates.conf
cp lab.pem /usr/local/share/ca-certificates/lab.crt
update-ca-certificates >/dev/null 2>&1
store() { ls /etc/ssl/certs/*.pem /usr/local/share/ca-certificates; find /etc/ssl/certs -xtype l; cksum /etc/ssl/certs/ca-certificates.crt; }
before=$(store)
download='env -i https_proxy=$https_proxy curl -sSfo out $URL'

$MEDIC run --trust-ca -- sh -c "$download"
test "$(store)" = "$before"

! $MEDIC run --trust-ca -- sh -c 'kill -KILL $PPID'
test "$(store)" != "$before"
$MEDIC run --trust-ca --quiet -- true
test "$(store)" = "$before"

$MEDIC trust
$MEDIC run -- sh -c "$download"
$MEDIC trust --remove
test "$(store)" = "$before"
`

func TestSystemStore(t *testing.T) {
	e2e.Tool(t, "update-ca-certificates")
	l := lab.Start(t)
	j := &job{T: t, dir: t.TempDir(), files: http.NewServeMux(), output: "out"}
	j.serve("/file", payload())
	l.Site(host, &lab.Origin{Handler: j.files, Link: lab.Always(lab.FlipDown, 3*damageAt)})
	j.write("lab.pem", l.Root.PEM())
	j.env = []string{"MEDIC=" + binary, "URL=" + l.URL(host, "/file"), "TLSMEDIC_DNS=" + l.DNS.Addr, "TLSMEDIC_INTERCEPT=" + host, "TMPDIR=" + j.dir}

	output, err := j.command(append(unshare(t), "sh", "-exc", storeSession)...)
	story := regexp.MustCompile(`(?s)HEALED.*Added "tlsmedic root.*It may sign [^\n]*` + host + `.*HEALED.*Removed "tlsmedic root`)
	if err != nil || !story.Match(output) || !j.arrived() {
		t.Errorf("%v\n%s", err, output)
	}
}
