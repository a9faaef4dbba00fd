package experiment

import (
	"crypto/ecdh"
	"crypto/mlkem"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"

	"golang.org/x/crypto/cryptobyte"
)

// retryRandom marks a ServerHello as a HelloRetryRequest (RFC 8446, section 4.1.3).
var retryRandom = sha256.Sum256([]byte("HelloRetryRequest"))

// retried returns the second hello that a HelloRetryRequest asks for. A server may refuse only that one, so
// the request itself proves little. It reports false for a group that no key share can be made for.
func (h hello) retried(request flight) (hello, bool) {
	if request.cookie != nil {
		h = h.with(extensionCookie, request.cookie)
	}
	if request.group == 0 {
		return h, true
	}
	share, err := keyShare(tls.CurveID(request.group))
	return h.withList(extensionKeyShare, func(b *cryptobyte.Builder) {
		b.AddUint16(request.group)
		b.AddUint16LengthPrefixed(addBytes(share))
	}), share != nil && err == nil
}

var curves = map[tls.CurveID]ecdh.Curve{tls.X25519: ecdh.X25519(), tls.CurveP256: ecdh.P256(), tls.CurveP384: ecdh.P384(), tls.CurveP521: ecdh.P521()}

// keyShare returns a public key whose private one is thrown away, or nil.
func keyShare(group tls.CurveID) ([]byte, error) {
	if group == tls.X25519MLKEM768 {
		key, err := mlkem.GenerateKey768()
		if err != nil {
			return nil, err
		}
		return append(key.EncapsulationKey().Bytes(), randomBytes()...), nil // Any 32 bytes are an X25519 key.
	}
	if curves[group] == nil {
		return nil, nil
	}
	key, err := curves[group].GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	return key.PublicKey().Bytes(), nil
}
