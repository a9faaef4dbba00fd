//go:build !darwin && !windows

package trust

// System returns the roots of this system's bundle, whatever the environment says.
func System() Roots {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt",                // Debian, Ubuntu, Alpine, Arch, NixOS
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora, RHEL, Amazon Linux
		"/etc/pki/tls/certs/ca-bundle.crt",                  // older RHEL, Azure Linux
		"/etc/ssl/ca-bundle.pem",                            // SUSE
		"/etc/ssl/cert.pem",                                 // the BSDs
		"/usr/local/etc/ssl/cert.pem",                       // FreeBSD ports
	} {
		if roots, _ := ReadFile(path); len(roots) > 0 {
			return roots
		}
	}
	return nil
}
