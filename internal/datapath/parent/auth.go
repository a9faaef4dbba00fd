package parent

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net/url"
	"time"

	"github.com/Azure/go-ntlmssp"
)

// This file makes the tokens of NTLM and Negotiate (RFC 4559), which log a
// whole connection in. No error from it holds a password.

// The schemes, as Proxy-Authenticate names them.
const (
	Negotiate = "Negotiate"
	NTLM      = "NTLM"
)

// kdcTimeout leaves the time to try NTLM when no domain controller answers.
const kdcTimeout = 5 * time.Second

// An Exchange is one login. Its owner must close it.
type Exchange struct {
	// Token is what to send next.
	Token []byte

	answer  func(challenge []byte) ([]byte, error) // nil if the first token is the last
	release func()                                 // nil if nothing is held
}

// ExpectsChallenge reports whether Token is NTLM's first message, which a server always answers with a challenge.
func (e *Exchange) ExpectsChallenge() bool {
	return bytes.Contains(e.Token, []byte("NTLMSSP\x00\x01\x00\x00\x00"))
}

// Answer replaces Token with the reply to a challenge.
func (e *Exchange) Answer(challenge []byte) (err error) {
	if e.answer == nil {
		return errors.New("the token was not accepted")
	}
	e.Token, err = e.answer(challenge)
	return err
}

// Close frees what the system holds for the exchange.
func (e *Exchange) Close() {
	if e.release != nil {
		e.release()
	}
}

// An Identity logs in to one server.
type Identity struct {
	// Host is the server's name, which Kerberos knows as HTTP/Host.
	Host string
	// User is `name`, `DOMAIN\name` or `name@realm`, with a password. Nil means the signed-in user.
	User *url.Userinfo

	system systemIdentity
}

// Start begins a login by a scheme.
func (id *Identity) Start(ctx context.Context, scheme string) (*Exchange, error) {
	if scheme == NTLM && id.User != nil {
		return id.startNTLM()
	}
	// Neither Kerberos nor Windows can be interrupted.
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	type result struct {
		exchange *Exchange
		err      error
	}
	started := make(chan result)
	go func() {
		exchange, err := id.system.start(scheme, "HTTP/"+id.Host, id.User)
		select {
		case started <- result{exchange, err}:
		case <-ctx.Done():
			if err == nil {
				exchange.Close()
			}
		}
	}()
	select {
	case r := <-started:
		return r.exchange, r.err
	case <-ctx.Done():
		return nil, errors.New("no domain controller answered")
	}
}

// Forget drops any ticket that is kept, after the server has refused it.
func (id *Identity) Forget() { id.system.forget() }

func (id *Identity) startNTLM() (*Exchange, error) {
	token, err := ntlmssp.NewNegotiateMessage("", "")
	password, _ := id.User.Password()
	return &Exchange{Token: token, answer: func(challenge []byte) ([]byte, error) {
		return ntlmssp.NewAuthenticateMessage(regular(challenge), id.User.Username(), password, nil)
	}}, err
}

// regular returns a challenge in the form that the library insists on (MS-NLMP, section 2.2.1.2). Squid's
// helpers send an older one, which has no target information, and garble the target's name, which no response needs.
func regular(challenge []byte) []byte {
	const targetName, targetInfo, headerSize = 12, 40, 48
	whole := make([]byte, max(len(challenge), headerSize))
	copy(whole, challenge)
	clear(whole[targetName:][:8])
	length, offset := binary.LittleEndian.Uint16(whole[targetInfo:]), binary.LittleEndian.Uint32(whole[targetInfo+4:])
	if uint64(offset)+uint64(length) > uint64(len(challenge)) {
		clear(whole[targetInfo:][:8])
	}
	return whole
}
