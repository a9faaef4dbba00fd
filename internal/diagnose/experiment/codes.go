package experiment

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"strings"
)

// otherSuites are cipher suites that servers still use and crypto/tls lacks. An experiment never ends a handshake, so it can offer them.
var otherSuites = map[uint16]string{
	0x0004: "TLS_RSA_WITH_RC4_128_MD5",
	0x0016: "TLS_DHE_RSA_WITH_3DES_EDE_CBC_SHA",
	0x0033: "TLS_DHE_RSA_WITH_AES_128_CBC_SHA",
	0x0039: "TLS_DHE_RSA_WITH_AES_256_CBC_SHA",
	0x003d: "TLS_RSA_WITH_AES_256_CBC_SHA256",
	0x0041: "TLS_RSA_WITH_CAMELLIA_128_CBC_SHA",
	0x0067: "TLS_DHE_RSA_WITH_AES_128_CBC_SHA256",
	0x006b: "TLS_DHE_RSA_WITH_AES_256_CBC_SHA256",
	0x0084: "TLS_RSA_WITH_CAMELLIA_256_CBC_SHA",
	0x009e: "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256",
	0x009f: "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384",
	0x1304: "TLS_AES_128_CCM_SHA256",
	0xc024: "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384",
	0xc028: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA384",
	0xc0ac: "TLS_ECDHE_ECDSA_WITH_AES_128_CCM",
	0xccaa: "TLS_DHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
}

func everySuite() (suites []uint16) {
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		suites = append(suites, suite.ID)
	}
	return append(suites, slices.Sorted(maps.Keys(otherSuites))...)
}

func suiteName(id uint16) string { return cmp.Or(otherSuites[id], tls.CipherSuiteName(id)) }

// refusersOf names the clients that do not offer a suite by default.
func refusersOf(suite uint16) string {
	switch name := suiteName(suite); {
	case strings.Contains(name, "_RC4_"), strings.Contains(name, "_3DES_"), strings.Contains(name, "_CAMELLIA_"), strings.Contains(name, "_CCM"):
		return "nearly all current clients"
	case strings.HasPrefix(name, "TLS_RSA_"):
		return "Go 1.22 and Python 3.10 and later, but not curl"
	case finiteField(suite), strings.Contains(name, "_CBC_SHA2"), strings.Contains(name, "_CBC_SHA3"):
		return "Go programs and browsers, but not curl"
	}
	return ""
}

// groups holds the names of key exchange groups that are not post-quantum.
var groups = map[uint16]string{
	22: "secp256k1", 23: "P-256", 24: "P-384", 25: "P-521", 26: "brainpoolP256r1", 27: "brainpoolP384r1", 28: "brainpoolP512r1",
	29: "X25519", 30: "X448", 256: "ffdhe2048", 257: "ffdhe3072", 258: "ffdhe4096",
}

func everyGroup() []uint16 {
	return append(slices.Sorted(maps.Keys(groups)), uint16(tls.X25519MLKEM768))
}

func groupName(id uint16) string { return cmp.Or(groups[id], tls.CurveID(id).String()) }

// postQuantum covers ML-KEM, its hybrids, and the Kyber draft of Go 1.23.
func postQuantum(group uint16) bool {
	return group >= 0x200 && group <= 0x202 || group >= 0x11eb && group <= 0x11ed || group == 0x6399
}

// everySignature holds the schemes of RFC 8446, section 4.2.3.
var everySignature = []uint16{
	0x0403, 0x0503, 0x0603, // ECDSA
	0x0804, 0x0805, 0x0806, 0x0809, 0x080a, 0x080b, // RSA-PSS
	0x0807, 0x0808, // EdDSA
	0x0401, 0x0501, 0x0601, // RSA PKCS #1
	0x0201, 0x0203, // SHA-1
}

// weakHash reports whether a signature scheme of TLS 1.2 starts with the code of MD5 or SHA-1.
func weakHash(scheme uint16) bool { return scheme>>8 == 1 || scheme>>8 == 2 }
