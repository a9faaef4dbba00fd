package parent

import (
	"net/url"
	"strings"

	"github.com/alexbrainman/sspi"
	"github.com/alexbrainman/sspi/negotiate"
)

// A systemIdentity has no state here: Windows keeps the tickets.
type systemIdentity struct{}

func (*systemIdentity) forget() {}

func (*systemIdentity) start(scheme, service string, user *url.Userinfo) (*Exchange, error) {
	credentials, err := acquire(scheme, user)
	if err != nil {
		return nil, err
	}
	login, token, err := negotiate.NewClientContext(credentials, service)
	if err != nil {
		_ = credentials.Release()
		return nil, err
	}
	return &Exchange{
		Token: token,
		answer: func(challenge []byte) ([]byte, error) {
			_, token, err := login.Update(challenge)
			return token, err
		},
		release: func() { _, _ = login.Release(), credentials.Release() },
	}, nil
}

// acquire names Windows' package by the scheme, and a context follows its credentials.
// The library's own package for NTLM is not imported: it panics at start-up where Windows has none.
func acquire(scheme string, user *url.Userinfo) (*sspi.Credentials, error) {
	if user == nil {
		return sspi.AcquireCredentials("", scheme, sspi.SECPKG_CRED_OUTBOUND, nil)
	}
	password, _ := user.Password()
	if domain, name, ok := strings.Cut(user.Username(), `\`); ok {
		return negotiate.AcquireUserCredentials(domain, name, password)
	}
	return negotiate.AcquireUserCredentials("", user.Username(), password)
}

// SignedIn reports whether a login can be made with no password. On Windows it always can.
func SignedIn() bool { return true }
