package inspect

import (
	"crypto/tls"
	"slices"
	"strings"
	"sync"
)

// The alerts that bear on a diagnosis (RFC 8446, section 6.2). Zero, which is close_notify, stands for one that was not seen.
const (
	alertUnexpectedMessage     tls.AlertError = 10
	alertBadRecordMAC          tls.AlertError = 20
	alertRecordOverflow        tls.AlertError = 22
	AlertCertificateExpired    tls.AlertError = 45
	AlertUnknownCA             tls.AlertError = 48
	AlertAccessDenied          tls.AlertError = 49
	AlertProtocolVersion       tls.AlertError = 70
	AlertInternalError         tls.AlertError = 80
	AlertNoRenegotiation       tls.AlertError = 100
	AlertUnrecognizedName      tls.AlertError = 112
	AlertNoApplicationProtocol tls.AlertError = 120
)

// AboutCertificate reports whether an alert refuses a certificate, or demands one.
func AboutCertificate(alert tls.AlertError) bool {
	return slices.Contains([]tls.AlertError{42, 43, 44, AlertCertificateExpired, 46, AlertUnknownCA, 111, 113, 114, 116}, alert)
}

// AlertSymptom is that of an alert which was seen or, with 0, only its size.
func AlertSymptom(cause Cause, alert tls.AlertError) Symptom {
	if alert == 0 {
		return Symptom{Cause: cause}
	}
	return Symptom{Cause: cause, Alert: alert, Detail: strings.TrimPrefix(alert.Error(), "tls: ")}
}

// alertsByText is needed because crypto/tls wraps an unexported type that only prints like [tls.AlertError].
var alertsByText = sync.OnceValue(func() map[string]tls.AlertError {
	alerts := map[string]tls.AlertError{}
	for code := range 256 {
		alerts[tls.AlertError(code).Error()] = tls.AlertError(code)
	}
	return alerts
})
