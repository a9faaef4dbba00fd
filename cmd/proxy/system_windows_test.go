//go:build changesystem

package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/mgr"

	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/trust/certstore"
	"github.com/tlsmedic/tlsmedic/internal/trust/environ"
)

// These tests change the machine, and need an administrator. Run them only in a Wine prefix or on a throwaway runner.

func init() { programs["systemfetch"] = systemFetchMain }

// TestSystemStore has the machine trust the lab's root, as it would a public one.
func TestSystemStore(t *testing.T) {
	params := scriptParams("testdata/system")
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		env.Setenv("TLSMEDIC_ASSUME_TRUSTED", "")
		env.Setenv("WINDOWS_CURL", filepath.Join(os.Getenv("SystemRoot"), "System32", "curl.exe"))
		root := env.Values[labKey{}].(*lab.Lab).Root.Signer.Certificate[0]
		env.Defer(func() {
			_ = certstore.DeleteCertificates(certstore.Machine, certstore.Roots, func(der []byte) bool { return string(der) == string(root) })
		})
		return certstore.AddCertificate(certstore.Machine, certstore.Roots, root)
	}
	params.Condition = func(name string) (bool, error) { return name == "wine" && lab.UnderWine(), nil }
	testscript.Run(t, params)
}

// systemFetchMain is a client that, like Terraform, leaves certificates to Windows.
// With -revocation it also wants the whole chain's revocation checked, like Schannel's curl.
func systemFetchMain() {
	config := new(tls.Config)
	if os.Args[1] == "-revocation" {
		config.VerifyConnection = func(state tls.ConnectionState) error { return checkRevocation(state.PeerCertificates) }
	}
	client := http.Client{Transport: &http.Transport{Proxy: requireProxy, TLSClientConfig: config}}
	if err := fetch(&client, os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(3)
	}
}

var addToCollection = windows.NewLazySystemDLL("crypt32.dll").NewProc("CertAddStoreToCollection")

func checkRevocation(sent []*x509.Certificate) error {
	const checkChainExceptRoot = 0x40000000 // CERT_CHAIN_REVOCATION_CHECK_CHAIN_EXCLUDE_ROOT
	store, err := windows.CertOpenStore(windows.CERT_STORE_PROV_MEMORY, 0, 0, 0, 0)
	contexts := make([]*windows.CertContext, len(sent))
	for i, cert := range sent {
		created, failure := windows.CertCreateCertificateContext(windows.X509_ASN_ENCODING, &cert.Raw[0], uint32(len(cert.Raw)))
		err = errors.Join(err, failure, windows.CertAddCertificateContextToStore(store, created, windows.CERT_STORE_ADD_ALWAYS, &contexts[i]))
	}
	if err != nil {
		return err
	}
	// Windows searches its own stores for revocation lists. Wine searches only the one that it is given.
	if lab.UnderWine() {
		sentStore := store
		store, _ = windows.CertOpenStore(windows.CERT_STORE_PROV_COLLECTION, 0, 0, 0, 0)
		intermediates, _ := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr(certstore.Intermediates))
		for _, part := range []windows.Handle{sentStore, intermediates} {
			if added, _, err := addToCollection.Call(uintptr(store), uintptr(part), 0, 0); added == 0 {
				return err
			}
		}
	}
	var chain *windows.CertChainContext
	para := windows.CertChainPara{Size: uint32(unsafe.Sizeof(windows.CertChainPara{}))}
	if err := windows.CertGetCertificateChain(0, contexts[0], nil, store, &para, checkChainExceptRoot, 0, &chain); err != nil {
		return err
	}
	// Wine marks every answer that it did not fetch as offline. With no list, the status is also unknown.
	if status := chain.TrustStatus.ErrorStatus &^ windows.CERT_TRUST_IS_OFFLINE_REVOCATION; status != 0 {
		return fmt.Errorf("the chain has status %#x", status)
	}
	return nil
}

func TestServeAsAService(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program, err := exec.LookPath("tlsmedic")
	check(err)
	manager, err := mgr.Connect()
	check(err)
	defer manager.Disconnect() //nolint:errcheck // the test is over
	dir := t.TempDir()
	service, err := manager.CreateService("tlsmedic-test", program, mgr.Config{}, "serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--state-dir", dir)
	check(err)
	defer service.Close()
	defer service.Delete() //nolint:errcheck // the test is over
	patient := lab.Within(t, time.Minute)

	check(service.Start())
	lab.Eventually(patient, 1, func() int { return len(environ.FindDaemon(dir)) })
	check(serve.Ready(t.Context(), environ.FindDaemon(dir)[0].Admin, time.Minute))
	_, err = service.Control(svc.Stop)
	check(err)
	var status svc.Status
	lab.Eventually(patient, true, func() bool {
		status, err = service.Query()
		return err != nil || status.State == svc.Stopped
	})
	// A daemon that was killed would have left its file.
	if left, _ := filepath.Glob(filepath.Join(dir, "serve-*")); err != nil || status.Win32ExitCode != 0 || len(left) > 0 {
		t.Errorf("it ended with %+v (%v), and left %s", status, err, strings.Join(left, ", "))
	}
}
