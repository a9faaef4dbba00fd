package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const grpcHost = "api.test"

// echo returns each payload, and the caller's "note-bin" as a trailer.
type echo struct {
	pb.UnimplementedTestServiceServer
}

func (echo) UnaryCall(ctx context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	err := grpc.SetTrailer(ctx, metadata.MD{"note-bin": metadata.ValueFromIncomingContext(ctx, "note-bin")})
	return &pb.SimpleResponse{Payload: r.Payload}, err
}

// EmptyCall fails before it has sent a header, which makes a trailers-only reply.
func (echo) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) {
	return nil, status.Error(codes.NotFound, "no such thing: 100% sure")
}

func (echo) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{Payload: r.Payload})
		}
		if err != nil {
			return err
		}
	}
}

// startGRPC serves echo on grpc-go's own transport, the only one that sends trailers-only replies.
func startGRPC(t *testing.T) (*scene, pb.TestServiceClient) {
	l := lab.Start(t)
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(new(l.Root.Issue(grpcHost)))))
	pb.RegisterTestServiceServer(server, echo{})
	go server.Serve(l.Listen("127.0.0.1")) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	l.DNS.Set(grpcHost, lab.At("127.0.0.1"))
	return dialGRPC(t, l)
}

func dialGRPC(t *testing.T, l *lab.Lab) (*scene, pb.TestServiceClient) {
	s := intercept(t, l, grpcHost)
	conn, err := grpc.NewClient("passthrough:///"+grpcHost+":443",
		grpc.WithDisableRetry(),
		grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(s.Roots, "")),
		grpc.WithContextDialer(func(ctx context.Context, target string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.URL.Host)
			if err == nil {
				conn, _, err = parent.Connect(ctx, conn, s.URL, target, nil)
			}
			return conn, err
		}))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return s, pb.NewTestServiceClient(conn)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestGRPCUnary(t *testing.T) {
	_, client := startGRPC(t)
	const note = "\x00\xff binary"
	for _, size := range []int{0, 100, objectSize} {
		payload := lab.Bytes(5, size)
		var trailer metadata.MD
		ctx := metadata.AppendToOutgoingContext(patient(t), "note-bin", note)
		reply, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: payload}}, grpc.Trailer(&trailer))
		check(t, err)
		if notes := trailer["note-bin"]; !bytes.Equal(reply.Payload.GetBody(), payload) || len(notes) != 1 || notes[0] != note {
			t.Errorf("%d bytes: got %d, with the trailer %v", size, len(reply.Payload.GetBody()), trailer)
		}
	}
}

func TestGRPCStreamTakesTurnsAndMayBeQuiet(t *testing.T) {
	s, client := startGRPC(t)
	stream, err := client.FullDuplexCall(patient(t))
	check(t, err)
	for turn := range 50 {
		if turn == 25 {
			time.Sleep(2 * stallTimeout)
		}
		check(t, exchange(stream, lab.Bytes(uint64(turn), 1+turn*turn*40)))
	}
	check(t, stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) || len(s.seen()) > 0 {
		t.Errorf("the stream ended with %v, and the findings are %+v", err, s.seen())
	}
}

var errWrongBytes = errors.New("other bytes came back")

func exchange(stream pb.TestService_FullDuplexCallClient, payload []byte) error {
	_ = stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: payload}}) // Recv reports why a Send failed
	reply, err := stream.Recv()
	if err == nil && !bytes.Equal(reply.Payload.GetBody(), payload) {
		return errWrongBytes
	}
	return err
}

// A proxy that flushes the header early splits such a reply now and then, and the status is lost.
func TestGRPCTrailersOnlyErrorsStayWhole(t *testing.T) {
	s, client := startGRPC(t)
	ctx := patient(t)
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			for range 100 {
				var header metadata.MD
				_, err := client.EmptyCall(ctx, &pb.Empty{}, grpc.Header(&header))
				if got := status.Convert(err); got.Code() != codes.NotFound || got.Message() != "no such thing: 100% sure" || len(header) > 0 {
					t.Errorf("%v, after the header %v", err, header)
					return
				}
			}
		})
	}
	callers.Wait()
	if findings := s.seen(); len(findings) > 0 {
		t.Errorf("findings: %+v", findings)
	}
}

func TestGRPCDamagedUnaryCallFailsAndIsNeverRepeated(t *testing.T) {
	damageCall(t, func(ctx context.Context, client pb.TestServiceClient) error {
		_, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: lab.Bytes(6, 1<<20)}})
		return err
	})
}

// damageCall makes call over each kind of broken link, and then once more over a sound one.
func damageCall(t *testing.T, call func(context.Context, pb.TestServiceClient) error) {
	for name, damage := range map[string]lab.Damage{"reply": lab.FlipDown, "request": lab.FlipUp, "reset": lab.Reset, "cut": lab.Cut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, server := lab.Start(t), grpc.NewServer()
			pb.RegisterTestServiceServer(server, echo{})
			origin := l.Site(grpcHost, &lab.Origin{Handler: server, HTTP2: true, Link: lab.Once(damage, damageAt)})
			s, client := dialGRPC(t, l)

			if err := call(patient(t), client); status.Code(err) != codes.Internal && status.Code(err) != codes.Unavailable {
				t.Fatalf("the damaged call ended with %v", err)
			}
			if f := s.oneFault(t, origin.Link); f.Outcome != inspect.Unsafe {
				t.Errorf("%+v", f)
			}
			if err := call(patient(t), client); err != nil || len(origin.Requests()) != 2 {
				t.Errorf("the next call ended with %v, and the origin saw %d in all", err, len(origin.Requests()))
			}
		})
	}
}
