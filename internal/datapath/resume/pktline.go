package resume

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// git's protocol is a series of packets, each led by its length in four hex digits (gitprotocol-common).
// Once a pack begins, a packet's first byte says which band it belongs to (gitprotocol-pack).
const (
	packetHead = 4
	// packetBuffer holds the largest packet, and lets a read take several.
	packetBuffer = 256 << 10

	bandPack     = 1
	bandProgress = 2
	bandError    = 3
)

var errNotPackets = errors.New("the reply is not in git's packets")

// peekPacket returns the next packet, and leaves it unread. At the end of the reply it returns io.EOF.
func peekPacket(r *bufio.Reader) ([]byte, error) {
	head, err := r.Peek(packetHead)
	if len(head) == 0 {
		return nil, err
	}
	if err == nil {
		length, notHex := strconv.ParseUint(string(head), 16, 16)
		if notHex != nil {
			return nil, errNotPackets
		}
		head, err = r.Peek(max(int(length), packetHead)) // The lengths below four mark ends.
	}
	if errors.Is(err, io.EOF) { // The origin itself has ended its reply there.
		err = errNotPackets
	}
	return head, err
}

// bandOf returns the band of a packet, or 0 if it has none.
func bandOf(packet []byte) byte {
	if len(packet) > packetHead && packet[packetHead] <= bandError {
		return packet[packetHead]
	}
	return 0
}

func progressPacket(text string) []byte {
	return fmt.Appendf(nil, "%04x%c%s", packetHead+1+len(text), bandProgress, text)
}
