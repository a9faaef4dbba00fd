package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const goSays = "Error: local error: tls: bad record MAC\n"

func none(string) bool { return false }

func TestPhrasesAreFoundWhereverAWriteEnds(t *testing.T) {
	for text, want := range map[string]Sign{
		goSays: DamagedDownload,
		"curl: (56) OpenSSL SSL_read: error:0A000119:SSL routines::decryption failed or bad record mac": DamagedDownload,
		"npm error code ERR_SSL_DECRYPTION_FAILED_OR_BAD_RECORD_MAC":                                    DamagedDownload,
		"GnuTLS recv error (-24): Decryption has failed.":                                               DamagedDownload,
		"javax.net.ssl.SSLException: Tag mismatch!":                                                     DamagedDownload,
		"\x1b[31m│\x1b[0m \x1b[0mlocal error: tls: bad\n\x1b[31m│\x1b[0m \x1b[0mrecord MAC":             DamagedDownload,
		"write: remote error: tls: bad record MAC":                                                      DamagedUpload,
		"[SSL: SSLV3_ALERT_BAD_RECORD_MAC]":                                                             DamagedUpload,
		"a.xml:1: parser error : Opening and ending tag mismatch: a line 1 and b":                       0,
		"javax.net.ssl.SSLException: Tag mismatch":                                                      DamagedDownload,
		"bad record in MAC table; a tag; mismatch":                                                      0,
		"SSL: RECORD_LAYER_FAILURE":                                                                     DamagedDownload,
		"HTTP/2 stream 5 was not closed cleanly":                                                        StreamReset,
	} {
		for cut := range len(text) {
			var s Scanner
			if got := s.Scan([]byte(strings.Repeat("noise ", 20)+text[:cut]), none).Sign | s.Scan([]byte(text[cut:]), none).Sign; got != want {
				t.Fatalf("%q cut at %d: got %b, want %b", text, cut, got, want)
			}
		}
	}
}

// Whether a complaint is found does not depend on how the text was cut up, and little of it is kept.
func FuzzScanner(f *testing.F) {
	f.Add([]byte(goSays), uint8(3))
	f.Add([]byte("bad \x1b[1mrecord\n\n|  mac"), uint8(0))
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		text = bytes.ReplaceAll(text, []byte{0}, nil) // Only the end of binary data is read.
		want := new(Scanner).Scan(text, none).Sign != 0
		var pieces Scanner
		var got bool
		for piece := range slices.Chunk(text, int(size)+1) {
			got = pieces.Scan(piece, none).Sign != 0 || got
		}
		if got != want || len(pieces.window) > overlap {
			t.Errorf("found in pieces: %v, whole: %v, with %d bytes kept", got, want, len(pieces.window))
		}
	})
}

func TestComplaintsNameHostsAndWhereTheyDialled(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://a.test/v1": dial tcp 127.0.0.1:80: connect: connection refused`:       "[a.test] [{127.0.0.1 80}]",
		"dial tcp [::1]:8080: connect: connection refused\n":                                "[] [{::1 8080}]",
		"Error: getaddrinfo ENOTFOUND cdn.test\n":                                           "[] [{cdn.test 0}]",
		"curl: (7) Failed to connect to b.test port 8443 after 0 ms":                        "[] [{b.test 8443}]",
		"HTTPSConnectionPool(host='pypi.test', port=443): Failed to establish a connection": "[] [{pypi.test 443}]",
		"SSL certificate problem. More at https://curl.test/docs":                           "[] []",
		"Downloading from https://me:pw@A.test/x, not data.test\n":                          "[a.test] []",
	} {
		c := new(Scanner).Scan([]byte(text), func(host string) bool { return host == "a.test" })
		if got := fmt.Sprint(c.Hosts, c.Dialled); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}
