package socket

import (
	"context"
	"net"
	"time"
)

// Hurry gives conn's reads grace to finish once ctx has ended. After stop has returned, it sets no more deadline.
func Hurry(ctx context.Context, conn net.Conn, grace time.Duration) (stop func()) {
	set := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		conn.SetReadDeadline(time.Now().Add(grace))
		close(set)
	})
	return func() {
		if !cancel() {
			<-set
		}
	}
}
