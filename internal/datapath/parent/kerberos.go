//go:build !windows

package parent

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// ticketReuse spares the KDC a request for each connection, and still notices a kinit or a kdestroy.
// A wrong password is not tried again for as long, since a few tries lock an account.
const ticketReuse = 5 * time.Minute

// A systemIdentity keeps a Kerberos ticket for the server.
type systemIdentity struct {
	mu      sync.Mutex
	owner   *credentials.Credentials
	ticket  messages.Ticket
	key     types.EncryptionKey
	fetched time.Time
	// refusal is the KDC's last word on the password, and refused when that came.
	refusal error
	refused time.Time
}

func (s *systemIdentity) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetched = time.Time{}
}

func (s *systemIdentity) start(scheme, service string, user *url.Userinfo) (*Exchange, error) {
	if scheme == NTLM {
		return nil, errors.New("it needs a password")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.refused) < ticketReuse {
		return nil, s.refusal
	}
	if time.Since(s.fetched) > ticketReuse {
		if err := s.fetch(service, user); err != nil {
			return nil, err
		}
	}
	// Each token is new, since a server refuses one that it has seen.
	first, err := spnego.NewNegTokenInitKRB5(&client.Client{Credentials: s.owner}, s.ticket, s.key)
	if err != nil {
		return nil, err
	}
	token, err := (&spnego.SPNEGOToken{Init: true, NegTokenInit: first}).Marshal()
	return &Exchange{Token: token}, err
}

func (s *systemIdentity) fetch(service string, user *url.Userinfo) (err error) {
	defer func() {
		if recover() != nil { // The library indexes its files without checking their length.
			err = errors.New("the ticket cache is damaged")
		}
	}()
	settings, err := readProfile()
	if err != nil {
		return err
	}
	kerberos, err := newClient(user, settings)
	if err != nil {
		return err
	}
	defer kerberos.Destroy()
	ticket, key, err := kerberos.GetServiceTicket(service)
	if err != nil {
		why := reason(err)
		err = fmt.Errorf("no ticket for %s: %s", service, why)
		if why == wrongPassword || why == "KDC_ERR_PREAUTH_FAILED" {
			s.refusal, s.refused = err, time.Now()
		}
		return err
	}
	s.owner, s.ticket, s.key, s.fetched = kerberos.Credentials, ticket, key, time.Now()
	return nil
}

// SignedIn reports whether a login can be made with no password: whether there is a ticket cache.
func SignedIn() bool {
	settings, err := readProfile()
	if err != nil {
		return false
	}
	path, _ := cachePath(settings.cacheName()) // It is empty for a cache that cannot be read.
	_, err = os.Stat(path)
	return err == nil
}

func newClient(user *url.Userinfo, file profile) (*client.Client, error) {
	settings := file.config()
	// Active Directory does not answer the negotiation of FAST.
	noFAST := client.DisablePAFXFAST(true)
	if user != nil {
		name, realm := principal(user.Username(), settings.LibDefaults.DefaultRealm)
		if realm == "" {
			return nil, errors.New("the login has no realm, as in user@CORP.EXAMPLE, and krb5.conf no default_realm")
		}
		password, _ := user.Password()
		return client.NewWithPassword(name, realm, password, settings, noFAST), nil
	}
	path, err := cachePath(file.cacheName())
	if err != nil {
		return nil, err
	}
	cache, err := credentials.LoadCCache(path)
	if err != nil {
		return nil, fmt.Errorf("no ticket cache at %s: %w", path, textfile.Cause(err))
	}
	kerberos, err := client.NewFromCCache(cache, settings, noFAST)
	if err != nil {
		return nil, fmt.Errorf("the ticket cache %s holds no login", path)
	}
	return kerberos, nil
}

// principal drops a Windows domain, whose short name is no realm.
func principal(user, defaultRealm string) (name, realm string) {
	name, realm, _ = strings.Cut(user[strings.Index(user, `\`)+1:], "@")
	return name, cmp.Or(strings.ToUpper(realm), defaultRealm)
}

// cachePath returns the file that a value of KRB5CCNAME stands for.
func cachePath(name string) (string, error) {
	kind, path, typed := strings.Cut(name, ":")
	switch {
	case !typed:
		return name, nil
	case kind == "FILE", kind == "DIR" && strings.HasPrefix(path, ":"):
		return strings.TrimPrefix(path, ":"), nil
	case kind == "DIR":
		primary, _ := os.ReadFile(filepath.Join(path, "primary"))
		return filepath.Join(path, cmp.Or(strings.TrimSpace(string(primary)), "tkt")), nil
	}
	return "", fmt.Errorf("a ticket cache of type %s cannot be read; set KRB5CCNAME to a FILE: and run kinit", kind)
}

const wrongPassword = "the password is wrong"

var kdcError = regexp.MustCompile(`\b(KDC_ERR|KRB_AP_ERR)_\w+`)

// reason picks the point out of the library's long errors, which also name the user.
func reason(err error) string {
	switch text := err.Error(); {
	case kdcError.MatchString(text):
		return kdcError.FindString(text)
	case strings.Contains(text, "no valid existing session"):
		return "the cached ticket has expired"
	case strings.Contains(text, "Networking_Error"):
		return "no KDC could be reached"
	case strings.Contains(text, "password/keytab incorrect"):
		return wrongPassword
	}
	return "the exchange with the KDC failed"
}
