package link

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// A key is what one shared secret stands for: a key pair for each end of mutual TLS.
type key struct {
	// name tells the gateway which key is meant, and gives nothing of it away.
	name            string
	gateway, client ed25519.PrivateKey
	// reset lets a gateway that has restarted prove that to the clients that it had.
	reset quic.StatelessResetKey
}

func deriveKey(secret []byte) key {
	derive := func(purpose string) []byte {
		derived, _ := hkdf.Key(sha256.New, secret, nil, "tlsmedic link v1 "+purpose, keySize) // It fails only for absurd sizes.
		return derived
	}
	return key{
		name:    hex.EncodeToString(derive("name")[:8]),
		gateway: ed25519.NewKeyFromSeed(derive("gateway")),
		client:  ed25519.NewKeyFromSeed(derive("client")),
		reset:   quic.StatelessResetKey(derive("reset")),
	}
}

// certificate only carries the public key. Its names and dates are never looked at.
func certificate(private ed25519.PrivateKey) (*tls.Certificate, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(nil, template, template, private.Public(), private)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}

var errOtherKey = errors.New("the other end has another key")

// proved reports whether the peer of a handshake holds private. TLS itself checks the peer's signature.
func proved(state tls.ConnectionState, private ed25519.PrivateKey) bool {
	return len(state.PeerCertificates) > 0 && private.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey)
}

// clientTLS serves one handshake. Its server name lists the keys, and the gateway's certificate picks one.
func clientTLS(keys []key) *tls.Config {
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	picked := -1
	return &tls.Config{
		ServerName:         strings.Join(names, ".") + ".tlsmedic.invalid",
		NextProtos:         []string{http3.NextProtoH3},
		InsecureSkipVerify: true, // VerifyConnection pins the key in place of a chain.
		VerifyConnection: func(state tls.ConnectionState) error {
			picked = slices.IndexFunc(keys, func(k key) bool { return proved(state, k.gateway) })
			if picked < 0 {
				return errOtherKey
			}
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if picked < 0 {
				return nil, errOtherKey
			}
			return certificate(keys[picked].client)
		},
	}
}

// gatewayTLS takes the keys that ring holds at each handshake.
func gatewayTLS(ring *Keyring) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		keys, _ := ring.current()
		offered := strings.Split(hello.ServerName, ".")
		picked := slices.IndexFunc(keys, func(k key) bool { return slices.Contains(offered, k.name) })
		if picked < 0 {
			return nil, errOtherKey
		}
		own, err := certificate(keys[picked].gateway)
		return &tls.Config{
			Certificates:           []tls.Certificate{*own},
			NextProtos:             []string{http3.NextProtoH3},
			ClientAuth:             tls.RequireAnyClientCert,
			SessionTicketsDisabled: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if !proved(state, keys[picked].client) {
					return errOtherKey
				}
				return nil
			},
		}, err
	}}
}

// admits reports whether the key that a client proved is still in the file.
func (r *Keyring) admits(state tls.ConnectionState) bool {
	keys, _ := r.current()
	return slices.ContainsFunc(keys, func(k key) bool { return proved(state, k.client) })
}
