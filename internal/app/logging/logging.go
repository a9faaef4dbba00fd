// Package logging writes the proxy's records to a zap log, without ever holding up the proxy.
package logging

import (
	"io"
	"log"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// noticesPerSecond bounds the lines of each reason, since any client can cause a notice.
const noticesPerSecond = 10

// Options say how a [Log] writes.
type Options struct {
	Level zapcore.Level
	// Console asks for lines that people read, in place of JSON.
	Console bool
	Color   bool
	// NoFindings leaves findings to a verdict.
	NoFindings bool
}

// A Log writes the program's own messages, and is an observer of the proxy.
type Log struct {
	messages *zap.Logger
	findings *zap.Logger
	notices  *zap.Logger
	queue    *queue
	// own says whose findings these are.
	own []zap.Field
}

// New returns a log that writes to w. The caller closes it.
func New(w io.Writer, options Options) *Log {
	encoder := newEncoder(options)
	queue := newQueue(w, encoder)
	core := zapcore.NewCore(encoder, zapcore.AddSync(queue), options.Level)
	l := &Log{
		messages: zap.New(core),
		findings: zap.New(core),
		notices:  zap.New(zapcore.NewSamplerWithOptions(core, time.Second, noticesPerSecond, 0)),
		queue:    queue,
	}
	if options.NoFindings {
		l.findings = zap.NewNop()
	}
	return l
}

func newEncoder(options Options) zapcore.Encoder {
	config := zapcore.EncoderConfig{
		TimeKey:        "time",
		LevelKey:       "level",
		MessageKey:     "msg",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	if !options.Console {
		return zapcore.NewJSONEncoder(config)
	}
	config.ConsoleSeparator = "  "
	config.EncodeTime = zapcore.TimeEncoderOfLayout(time.TimeOnly)
	config.EncodeLevel = zapcore.CapitalLevelEncoder
	if options.Color {
		config.EncodeLevel = zapcore.CapitalColorLevelEncoder
	}
	return zapcore.NewConsoleEncoder(config)
}

// Info logs a step of the program's own.
func (l *Log) Info(message string, fields ...zap.Field) { l.messages.Info(message, fields...) }

// Warn logs trouble that the program goes on after.
func (l *Log) Warn(message string, fields ...zap.Field) { l.messages.Warn(message, fields...) }

// ForLibrary returns a standard logger whose lines are logged at debug level.
func (l *Log) ForLibrary() *log.Logger {
	standard, _ := zap.NewStdLogAt(l.messages, zap.DebugLevel) // It fails only for an unknown level.
	return standard
}

// Close writes what is still queued, unless the writer is blocked.
func (l *Log) Close() { l.queue.close() }

// Observe logs every finding at its severity, notices as warnings, and connections at debug level.
func (l *Log) Observe(record inspect.Record) {
	switch r := record.(type) {
	case inspect.Finding:
		l.finding(r, l.own)
	case inspect.Notice:
		l.notice(r)
	case inspect.Handshake:
		if line := l.messages.Check(zap.DebugLevel, "handshake"); line != nil {
			line.Write(zap.String("host", r.Host), zap.Int("port", r.Port), zap.String("result", string(r.Result)),
				optional("address", r.Address), zap.Bool("intercepted", r.Intercepted), optional("tls_version", r.Version),
				optional("alpn", r.ALPN), optional("issuer", r.Issuer), zap.Duration("duration", r.Duration))
		}
	case inspect.Transfer:
		if line := l.messages.Check(zap.DebugLevel, "transfer"); line != nil {
			line.Write(zap.String("host", r.Host), zap.Int("port", r.Port),
				zap.Int64("sent", r.Sent), zap.Int64("received", r.Received), zap.Bool("dropped", r.Dropped))
		}
	}
}

func (l *Log) finding(f inspect.Finding, who []zap.Field) {
	level := zap.InfoLevel
	switch f.Severity {
	case inspect.Warning:
		level = zap.WarnLevel
	case inspect.Error:
		level = zap.ErrorLevel
	}
	if line := l.findings.Check(level, f.Summary); line != nil {
		line.Write(append([]zap.Field{
			zap.String("host", f.Host), zap.Int("port", f.Port), zap.String("kind", string(f.Kind)),
			zap.String("confidence", string(f.Confidence)), optional("outcome", string(f.Outcome)),
			zap.String("advice", f.Advice), zap.Reflect("evidence", f.Evidence), optional("client", f.Client),
		}, who...)...)
	}
}

func (l *Log) notice(n inspect.Notice) {
	level := zap.WarnLevel
	switch n.Reason {
	case "unauthenticated":
		// Many clients send credentials only once they have been asked for them.
		level = zap.InfoLevel
	case "panic", "accept_failed":
		level = zap.ErrorLevel
	}
	l.notices.Log(level, n.Reason, optional("detail", n.Detail))
}

func optional(key, value string) zap.Field {
	if value == "" {
		return zap.Skip()
	}
	return zap.String(key, value)
}
