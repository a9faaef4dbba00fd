package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// An Authority issues certificates.
type Authority struct {
	// Signer holds its certificate and key.
	Signer tls.Certificate
}

// NewAuthority returns a self-signed root.
func NewAuthority(name string) *Authority { return new(Authority).Below(name) }

// Below returns an intermediate that a has signed.
func (a *Authority) Below(name string) *Authority {
	return &Authority{a.sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().AddDate(-1, 0, 0),
		NotAfter:              time.Now().AddDate(5, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	})}
}

// Issue returns a lone leaf for names and IP literals, valid now.
func (a *Authority) Issue(names ...string) tls.Certificate {
	return a.IssueWith(func(*x509.Certificate) {}, names...)
}

// IssueWith is Issue with a chance to edit the certificate before it is signed.
func (a *Authority) IssueWith(edit func(*x509.Certificate), names ...string) tls.Certificate {
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(0, 2, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, name)
		}
	}
	edit(leaf)
	return a.sign(leaf)
}

// sign self-signs if a is the zero Authority.
func (a *Authority) sign(template *x509.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	issuer, issuerKey := a.Signer.Leaf, a.Signer.PrivateKey
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer, &key.PublicKey, issuerKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

// PEM returns the authority's certificate.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Signer.Leaf.Raw})
}

// Pool returns a new pool that holds only the authority.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.Signer.Leaf)
	return pool
}

// KeyVaultNames returns the hundred or so names on an Azure Key Vault certificate.
func KeyVaultNames() []string {
	return append([]string{"vault.azure.net", "*.vault.azure.net", "*.vaultcore.azure.net"}, zones("vault.azure.net", 99)...)
}

// StorageNames returns the names on the certificate of an Azure Storage service, such as "blob" or "table".
func StorageNames(service string) []string {
	return append([]string{"*." + service + ".core.windows.net", "*.dub14prdstr03a.store.core.windows.net"}, zones(service+".storage.azure.net", 50)...)
}

func zones(domain string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("*.z%d.%s", i+1, domain)
	}
	return names
}
