package sdk_test

import (
	"context"
	"errors"
	"io"
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

// The client is waiting for a reply, with its own half of the stream open, when the link breaks.
func TestGRPCDamagedStreamFailsAndIsNeverRepeated(t *testing.T) {
	damageCall(t, func(ctx context.Context, client pb.TestServiceClient) error {
		stream, err := client.FullDuplexCall(ctx)
		for turn := uint64(0); turn < 100 && err == nil; turn++ {
			err = exchange(stream, lab.Bytes(turn, 10<<10))
		}
		if err != nil {
			return err
		}
		_ = stream.CloseSend() // it never fails
		if _, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}
