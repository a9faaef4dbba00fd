package demo

import (
	"context"
	"crypto/x509"
	"errors"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const blobHost = "acct.blob.core.windows.net"

func wrongCertificate() incident {
	return incident{
		title: "A storage account answers with Key Vault's certificate",
		story: "A deploy reads its state from Azure Blob Storage. DNS gives two addresses, and the first is a stale one that now belongs to a Key Vault.",
		play:  playWrongCertificate,
	}
}

func playWrongCertificate(ctx context.Context, s *scene) error {
	state := download{"https://" + blobHost + "/state/prod.json", lab.Bytes(1, 48<<10)}
	vault := s.Serve(&lab.Origin{IP: "10.1.0.4", Certificate: s.Root.Issue(lab.KeyVaultNames()...)})
	blob := s.Serve(&lab.Origin{IP: "10.1.0.7", Certificate: s.Root.Issue(lab.StorageNames("blob")...), Handler: lab.File(state.want)})
	s.DNS.Set(blobHost, lab.Answer{Chain: []string{"acct.privatelink.blob.core.windows.net"}, IPs: []string{vault.IP, blob.IP}})

	if _, ok := errors.AsType[x509.HostnameError](s.tryDirect(ctx, state)); !ok {
		return errors.New("the client should have refused the certificate")
	}

	// This client trusts the lab's root alone, so it would refuse any decryption.
	s.attempt("With tlsmedic run", "it decrypts nothing, and needs no CA")
	if r, err := s.tryProxied(ctx, state); err != nil || !found(r, inspect.WrongCertificate, true) {
		return errors.New("the proxy should have steered past the wrong certificate")
	}
	return nil
}
