package config

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// This file reads files of "user:password" lines, and checks credentials against them.

// A Login is a user's Basic credentials.
type Login struct{ User, Password string }

// ReadLogins returns the logins of a file, of which there is at least one. Its errors never hold the file's text.
func ReadLogins(path string) ([]Login, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name a readable file of user:password lines", err)
	}
	return parse(data)
}

// parse reads one login a line. It skips blank lines, lines that start with "#", and white space around a line.
func parse(data []byte) ([]Login, error) {
	text, err := textfile.DecodeStrict(data)
	if err != nil {
		return nil, err
	}
	var logins []Login
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		user, password, _ := strings.Cut(line, ":")
		switch {
		case user == "" || password == "":
			return nil, fmt.Errorf("line %d lacks a user or a password; write user:password", i+1)
		case user != strings.TrimSpace(user) || password != strings.TrimSpace(password):
			return nil, fmt.Errorf("line %d has a space beside its colon; write user:password", i+1)
		case strings.ContainsFunc(line, invisible):
			return nil, fmt.Errorf("line %d holds an invisible character, such as a byte order mark from joining two files; type it again", i+1)
		case hashed(password):
			return nil, fmt.Errorf("line %d holds an htpasswd hash; write the password itself", i+1)
		}
		logins = append(logins, Login{user, password})
	}
	if len(logins) == 0 {
		return nil, errors.New("it holds no login; write a user:password line")
	}
	return logins, nil
}

func invisible(r rune) bool { return r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf) }

func hashed(password string) bool {
	for _, prefix := range []string{"$apr1$", "$2a$", "$2b$", "$2y$", "{SHA}"} {
		if strings.HasPrefix(password, prefix) {
			return true
		}
	}
	return false
}

// LoginChecker returns a function that accepts exactly these logins. The time that
// it takes tells nothing of which users exist, or of their passwords.
func LoginChecker(logins []Login) func(user, password string) bool {
	digests := make([][sha256.Size]byte, len(logins))
	for i, l := range logins {
		digests[i] = l.digest()
	}
	return func(user, password string) bool {
		given, found := Login{user, password}.digest(), 0
		for i := range digests {
			found |= subtle.ConstantTimeCompare(given[:], digests[i][:])
		}
		return found == 1
	}
}

func (l Login) digest() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(l.User), l.User, l.Password))
}
