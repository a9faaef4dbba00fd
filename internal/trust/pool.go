package trust

import "crypto/x509"

// Pool returns the system's verifier with these roots added. It reads the
// system's roots, which takes tens of milliseconds, so call it late.
func (r Roots) Pool() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	// From PEM, a pool keeps only the bytes of each until it is needed.
	pool.AppendCertsFromPEM(r.PEM())
	return pool
}
