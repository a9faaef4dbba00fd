package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

func newRoot(name string) (der []byte, text string) {
	authority := lab.NewAuthority(name)
	return authority.Signer.Certificate[0], string(authority.PEM())
}

func block(label string, data ...[]byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: bytes.Join(data, nil)}))
}

// What "openssl x509 -addtrust serverAuth", "-addtrust emailProtection" and "-addreject serverAuth" append.
const (
	trustServers  = "\x30\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01"
	trustMail     = "\x30\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x04"
	rejectServers = "\x30\x0c\xa0\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01"
)

func TestParseTakesEveryWayOfSaving(t *testing.T) {
	a, textA := newRoot("A")
	b, textB := newRoot("B")
	other, textOther := newRoot("Other")
	both := textA + textB
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	for name, file := range map[string]string{
		"PEM":                 both,
		"DER":                 string(a) + string(b) + "\n",
		"bare base64":         base64.StdEncoding.EncodeToString(bytes.Join([][]byte{a, b}, nil)),
		"joined with BOMs":    "\ufeff" + textA + "\ufeff" + textB,
		"joined without EOL":  strings.TrimSpace(textA) + textB,
		"CRLF":                strings.ReplaceAll(both, "\n", "\r\n"),
		"UTF-16":              utf16,
		"a Latin-1 comment":   "# Soci\xe9t\xe9\n" + both,
		"comments":            "# Société\nsubject=CN = A\n" + textA + "Bag Attributes\n" + textB + "the end",
		"indented, from YAML": "ca.crt: |\n    " + strings.ReplaceAll(both, "\n", " \n    "),
		"on one line":         strings.ReplaceAll(both, "\n", " "),
		"a JSON string":       `"` + strings.ReplaceAll(both, "\n", `\n`) + `"`,
		"with a key":          block("PRIVATE KEY", []byte("key")) + both,
		"one commented out":   "# " + strings.ReplaceAll(strings.TrimSpace(textOther), "\n", "\n# ") + "\n" + both,
		"OpenSSL's trust form": block("TRUSTED CERTIFICATE", a, []byte(trustServers)) + block("TRUSTED CERTIFICATE", b) +
			block("TRUSTED CERTIFICATE", other, []byte(rejectServers)) + block("TRUSTED CERTIFICATE", other, []byte(trustMail)),
	} {
		if got, err := Parse([]byte(file)); err != nil || !cmp.Equal(got, Roots{a, b}) {
			t.Errorf("%s: %d certificates, %v", name, len(got), err)
		}
	}
}

func TestParseNamesWhatItGotInstead(t *testing.T) {
	der, text := newRoot("A")
	key, _ := x509.MarshalPKCS8PrivateKey(lab.NewAuthority("A").Signer.PrivateKey)
	lines := strings.SplitAfter(text, "\n")
	const pkcs7 = "\x30\x82\x01\x00\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"
	for _, c := range []struct{ file, want string }{
		{" \n", "empty"},
		{text + strings.Join(strings.Split(text, ""), "\x00"), "zero byte"},
		{"<html>Sign in</html>", "no certificate"},
		{block("CERTIFICATE REQUEST", der), "no certificate"},
		{block("EC PRIVATE KEY", key), "holds a key"},
		{block("TRUSTED CERTIFICATE", der, []byte(rejectServers)), "not trusted for servers"},
		{string(key), "holds a key"},
		{pkcs7, "openssl pkcs7"},
		{block("PKCS7", []byte(pkcs7)), "openssl pkcs7"},
		{block("CERTIFICATE", []byte(pkcs7)), "openssl pkcs7"},
		{"\x30\x82\x01\x00\x02\x01\x03\x30\x82\x00\xf0\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01", "openssl pkcs12"},
		{string(Roots{der}.JKS()), "keytool"},
		{"\n\n" + strings.Join(lines[:3], "") + text, "line 3 has no END line"},
		{lines[0] + strings.Join(lines[2:], ""), "line 1 is damaged"},
	} {
		if _, err := Parse([]byte(c.file)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Parse(%.30q): %v, want %q", c.file, err, c.want)
		}
	}
}

func TestPoolVerifiesWithTheAddedRoots(t *testing.T) {
	authority := lab.NewAuthority("A")
	leaf, _ := x509.ParseCertificate(authority.Issue("a.test").Certificate[0])
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: Roots{authority.Signer.Certificate[0]}.Pool()}); err != nil {
		t.Error(err)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: Roots{}.Pool()}); err == nil {
		t.Error("the root leaked into the system's pool")
	}
}

func TestJavaStoreHoldsEachRootOnce(t *testing.T) {
	a, _ := newRoot("A")
	b, _ := newRoot("B")
	if got := FromJavaStore(Roots{a, b, a, []byte("junk")}.JKS(), ""); !cmp.Equal(got, Roots{a, b}) {
		t.Errorf("the store holds %d certificates", len(got))
	}
}

func TestJavaStoreInPKCS12(t *testing.T) {
	der, _ := newRoot("A")
	cert, _ := x509.ParseCertificate(der)
	// The first is the form of a JDK's own store, from version 18 on.
	for password, encoder := range map[string]*pkcs12.Encoder{"": pkcs12.Passwordless, "pä": pkcs12.Modern} {
		store, err := encoder.EncodeTrustStore([]*x509.Certificate{cert}, password)
		if err != nil {
			t.Fatal(err)
		}
		if got := FromJavaStore(store, password); !cmp.Equal(got, Roots{der}) {
			t.Errorf("with password %q: %d certificates", password, len(got))
		}
	}
}

// Whatever is read comes back the same from the bundle that is written.
func FuzzParse(f *testing.F) {
	der, text := newRoot("A")
	f.Add(der)
	f.Add([]byte(text))
	f.Add([]byte(block("TRUSTED CERTIFICATE", der, []byte(trustServers))))
	f.Fuzz(func(t *testing.T, file []byte) {
		roots, err := Parse(file)
		if len(roots) == 0 {
			if err == nil {
				t.Error("no certificate and no error")
			}
			return
		}
		if again, err := Parse(roots.PEM()); err != nil || !cmp.Equal(again, roots.Unique()) {
			t.Errorf("%d certificates became %d: %v", len(roots), len(again), err)
		}
	})
}
