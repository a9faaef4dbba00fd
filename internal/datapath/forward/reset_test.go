package forward

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/net/http2"
)

func frames(payload []byte, code http2.ErrCode) []byte {
	var stream bytes.Buffer
	framer := http2.NewFramer(&stream, nil)
	_, _, _ = framer.WriteSettingsAck(), framer.WriteData(1, false, payload), framer.WriteRSTStream(1, http2.ErrCodeCancel)
	_ = framer.WriteRSTStream(3, code)
	return stream.Bytes()
}

// However the frames are cut into writes, only the reset's code changes, and only if no other reset could be meant.
func FuzzResetWriter(f *testing.F) {
	for size := range uint8(14) {
		f.Add(frames(nil, http2.ErrCodeInternal), size, size%5 == 0)
	}
	f.Fuzz(func(t *testing.T, payload []byte, size uint8, otherReset bool) {
		var w resetWriter
		w.expect(true)
		want := http2.ErrCodeHTTP11Required
		if otherReset {
			w.expect(false)
			want = http2.ErrCodeInternal
		}
		var got []byte
		for write := range slices.Chunk(frames(payload, http2.ErrCodeInternal), 1+int(size)) {
			got = append(got, w.edit(write)...)
		}
		if !bytes.Equal(got, frames(payload, want)) {
			t.Errorf("%x", got)
		}
	})
}
