package inspect

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// errnoCauses also holds Winsock's numbers, which package syscall does not map to their POSIX names.
var errnoCauses = map[syscall.Errno]Cause{
	syscall.ECONNREFUSED: CauseRefused, 10061: CauseRefused,
	syscall.ECONNRESET: CauseReset, 10054: CauseReset,
	syscall.ECONNABORTED: CauseReset, 10053: CauseReset,
	syscall.EPIPE:       CauseReset,
	syscall.ENETUNREACH: CauseUnreachable, 10051: CauseUnreachable,
	syscall.EHOSTUNREACH: CauseUnreachable, 10065: CauseUnreachable,
	syscall.EMFILE: CauseNoDescriptors, 10024: CauseNoDescriptors,
	syscall.ENFILE: CauseNoDescriptors,
	syscall.EPERM:  CauseForbidden, syscall.EACCES: CauseForbidden, 10013: CauseForbidden,
	syscall.EADDRNOTAVAIL: CauseNoLocalAddress, 10048: CauseNoLocalAddress, 10055: CauseNoLocalAddress,
	syscall.EAFNOSUPPORT: CauseUnreachable, 10047: CauseUnreachable,
}

// A Symptom is an error, classified.
type Symptom struct {
	Cause Cause
	// Direction is set for a damaged record.
	Direction Direction
	// Alert is the TLS alert that was sent, and Status a parent's HTTP status. Reason is set if the error itself shows one.
	Alert  tls.AlertError
	Status int
	Reason Reason
	// Detail is for a reader. No decision rests on it.
	Detail string
}

// Describe puts the symptom into a fault's evidence.
func (s Symptom) Describe(e *Evidence) {
	e.Cause, e.Direction, e.Alert, e.Status, e.Reason, e.Detail = s.Cause, s.Direction, s.Alert, s.Status, s.Reason, s.Detail
}

// Damaged reports whether a record was changed on its way.
func (s Symptom) Damaged() bool { return s.Direction != "" }

// Classify names what went wrong on a connection to a server.
func Classify(err error) Symptom {
	op, _ := errors.AsType[*net.OpError](err)
	if op != nil && (op.Op == "local error" || op.Op == "remote error") {
		return classifyAlert(op)
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		if header.Conn != nil { // It is set only for a connection's first record.
			return Symptom{Cause: CauseNotTLS}
		}
		return Symptom{Cause: CauseBadHeader, Direction: Download}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errnoCauses[errno] != "" {
		return Symptom{Cause: errnoCauses[errno]}
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		if op != nil && op.Op == "dial" {
			return Symptom{Cause: CauseUnreachable}
		}
		return Symptom{Cause: CauseSilent}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Symptom{Cause: CauseCut}
	}
	return Symptom{Cause: CauseOther, Detail: sanitize.Error(err)}
}

func classifyAlert(op *net.OpError) Symptom {
	alert, direction := alertsByText()[op.Err.Error()], Download
	if op.Op == "remote error" {
		direction = Upload
	}
	switch {
	case alert == alertBadRecordMAC:
		return Symptom{Cause: CauseBadMAC, Direction: direction}
	case alert == alertRecordOverflow, alert == alertUnexpectedMessage && direction == Download:
		return Symptom{Cause: CauseBadHeader, Direction: direction}
	case direction == Upload:
		return AlertSymptom(CauseServerAlert, alert)
	}
	return Symptom{Cause: CauseOther, Alert: alert, Detail: sanitize.Error(op)}
}
