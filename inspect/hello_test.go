package inspect

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// helloOf returns the bytes that a Go client with config sends first.
func helloOf(config *tls.Config) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go tls.Client(client, config).Handshake() //nolint:errcheck // It fails when the pipe closes.
	data := make([]byte, helloLimit)
	n, _ := server.Read(data)
	return data[:n]
}

// inRecordsOf cuts a hello of one record into many.
func inRecordsOf(size int, hello []byte) (data []byte) {
	for fragment := range slices.Chunk(hello[5:], size) {
		data = append(append(data, 22, 3, 1, byte(len(fragment)>>8), byte(len(fragment))), fragment...)
	}
	return data
}

func TestParseHello(t *testing.T) {
	for name, c := range map[string]struct {
		config *tls.Config
		want   Hello
	}{
		"current": {
			&tls.Config{ServerName: "a.test", NextProtos: []string{"h2", "http/1.1"}},
			Hello{ServerName: "a.test", ALPN: []string{"h2", "http/1.1"}, PostQuantum: true, ECDSA: true},
		},
		"small, with no name": {&tls.Config{ServerName: "127.0.0.1", CurvePreferences: []tls.CurveID{tls.X25519}}, Hello{ECDSA: true}},
		"RSA only": {
			&tls.Config{ServerName: "a.test", MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}},
			Hello{ServerName: "a.test"},
		},
	} {
		whole := helloOf(c.config)
		for _, data := range [][]byte{whole, inRecordsOf(100, whole), inRecordsOf(1, whole)} {
			c.want.Size = len(data)
			got, err := ParseHello(append(slices.Clone(data), "what follows"...))
			c.want.Fingerprint, c.want.Timestamps = got.Fingerprint, true
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("%s in %d bytes: %v\n%s", name, len(data), err, diff)
			}
		}
	}
}

func TestFingerprintGoesByTheStackAndNotTheHost(t *testing.T) {
	of := func(config *tls.Config) uint64 {
		hello, _ := ParseHello(helloOf(config))
		return hello.Fingerprint
	}
	usual := of(&tls.Config{ServerName: "a.test"})
	if of(&tls.Config{ServerName: "127.0.0.1"}) != usual || of(&tls.Config{ServerName: "longer.test"}) != usual {
		t.Error("the host changed the fingerprint")
	}
	for _, other := range []*tls.Config{{NextProtos: []string{"h2"}}, {MaxVersion: tls.VersionTLS12}, {CurvePreferences: []tls.CurveID{tls.X25519}}} {
		other.ServerName = "a.test"
		if of(other) == usual {
			t.Errorf("%+v has the usual fingerprint", other)
		}
	}
	if hashCodes(0, []byte{0x3a, 0x3a, 0x13, 1}) != hashCodes(0, []byte{0x13, 1}) || hashExtension(0xbaba, nil) != 0 {
		t.Error("GREASE counts")
	}
}

func TestParseHelloTellsShortFromForeign(t *testing.T) {
	hello := inRecordsOf(200, helloOf(&tls.Config{ServerName: "a.test"}))
	for n := range hello {
		if _, err := ParseHello(hello[:n]); !errors.Is(err, ErrShortHello) {
			t.Fatalf("the first %d bytes: %v", n, err)
		}
	}
	endless := inRecordsOf(1000, append([]byte{0, 0, 0, 0, 0, 1, 0xff, 0xff, 0xff}, make([]byte, helloLimit)...))
	for _, data := range [][]byte{[]byte("G"), []byte("SSH-2.0"), {22, 9}, {22, 3, 1, 0, 0}, {22, 3, 3, 0, 1, 2}, {22, 3, 1, 0, 4, 1, 0, 0, 0}, endless} {
		if _, err := ParseHello(data); !errors.Is(err, ErrNotHello) {
			t.Errorf("%.10q: %v", data, err)
		}
	}
}

// The answer depends on the hello's own bytes alone, and once given is never taken back.
func FuzzParseHello(f *testing.F) {
	hello := helloOf(&tls.Config{ServerName: "a.test", NextProtos: []string{"h2"}, CurvePreferences: []tls.CurveID{tls.X25519}})
	f.Add(hello, 7)
	f.Add(inRecordsOf(3, hello), 40)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		untouched := slices.Clone(data)
		whole, err := ParseHello(data)
		cut = min(max(cut, 0), len(data))
		part, partErr := ParseHello(data[:cut])
		switch {
		case !slices.Equal(data, untouched):
			t.Error("the bytes were changed")
		case err == nil && cut < whole.Size && !errors.Is(partErr, ErrShortHello):
			t.Errorf("%d of %d bytes: %v", cut, whole.Size, partErr)
		case !errors.Is(partErr, ErrShortHello) && (!errors.Is(partErr, err) || !cmp.Equal(part, whole)):
			t.Errorf("%+v, %v became %+v, %v", part, partErr, whole, err)
		}
	})
}

func BenchmarkParseHello(b *testing.B) {
	hello := helloOf(&tls.Config{ServerName: "a.test", NextProtos: []string{"h2", "http/1.1"}})
	for b.Loop() {
		if _, err := ParseHello(hello); err != nil {
			b.Fatal(err)
		}
	}
}
