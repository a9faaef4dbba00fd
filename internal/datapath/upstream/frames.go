package upstream

import (
	"bytes"
	"io"
	"net"

	"golang.org/x/net/http2"
)

// frameLimit is the most of a request's body that one frame carries.
const frameLimit = 32 << 10

// smallFrames lowers the frame size in an origin's first SETTINGS. net/http gives each upload a buffer
// of that size, up to 512 KiB, and has no setting for it. A sender may always use smaller frames.
type smallFrames struct {
	net.Conn
	reader io.Reader // nil until the first frame has been read
}

func (c *smallFrames) Read(p []byte) (int, error) {
	if c.reader == nil {
		first, err := c.readSettings()
		if err != nil {
			return 0, err
		}
		c.reader = io.MultiReader(first, c.Conn)
	}
	return c.reader.Read(p)
}

func (c *smallFrames) readSettings() (io.Reader, error) {
	var edited bytes.Buffer
	framer := http2.NewFramer(&edited, c.Conn)
	framer.SetMaxReadFrameSize(frameLimit)
	frame, err := framer.ReadFrame()
	if err != nil {
		return nil, err
	}
	settings, ok := frame.(*http2.SettingsFrame)
	if !ok || settings.IsAck() { // RFC 9113, section 3.4
		return nil, http2.ConnectionError(http2.ErrCodeProtocol)
	}
	list := make([]http2.Setting, settings.NumSettings())
	for i := range list {
		list[i] = settings.Setting(i)
		if list[i].ID == http2.SettingMaxFrameSize {
			list[i].Val = min(list[i].Val, frameLimit)
		}
	}
	return &edited, framer.WriteSettings(list...)
}
