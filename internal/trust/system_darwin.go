package trust

import (
	"context"
	"crypto/x509"
	"os/exec"
	"time"
)

// keychainTimeout keeps a locked keychain from holding up the command.
const keychainTimeout = 10 * time.Second

// System returns Apple's roots, and the authorities that an administrator or the user has trusted.
func System() Roots {
	roots := Keychain("/System/Library/Keychains/SystemRootCertificates.keychain")
	if len(roots) == 0 {
		roots, _ = ReadFile("/etc/ssl/cert.pem")
	}
	// The login and System keychains also hold certificates that nobody trusts, so ask the system about each.
	for _, der := range Keychain() {
		if cert, err := x509.ParseCertificate(der); err == nil && cert.IsCA {
			if _, err := cert.Verify(x509.VerifyOptions{}); err == nil {
				roots = append(roots, der)
			}
		}
	}
	return roots
}

// Keychain lists the certificates of the given keychains, or else of the user's search list.
func Keychain(paths ...string) Roots {
	ctx, cancel := context.WithTimeout(context.Background(), keychainTimeout)
	defer cancel()
	listed, _ := exec.CommandContext(ctx, "/usr/bin/security", append([]string{"find-certificate", "-a", "-p"}, paths...)...).Output()
	roots, _ := Parse(listed)
	return roots
}
