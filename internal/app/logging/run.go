package logging

import (
	"go.uber.org/zap"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
)

// SetRun says who and where this process is, for its findings. Call it before the log is in use.
func (l *Log) SetRun(run report.Run) { l.own = identity(run) }

// ObserveRun logs the findings of a run that has handed its records over, under that run's name.
func (l *Log) ObserveRun(run report.Run, records []inspect.Record) {
	who := identity(run)
	for _, record := range records {
		if f, ok := record.(inspect.Finding); ok {
			l.finding(f, who)
		}
	}
	l.messages.Debug("run handed over", append(who, zap.Int("records", len(records)))...)
}

// Ended logs how this process's command ended, which the lines of its findings came too early to say.
func (l *Log) Ended(run report.Run) { l.Info("command ended", identity(run)...) }

func identity(run report.Run) []zap.Field {
	fields := []zap.Field{optional("run", run.ID), optional("machine", run.Machine), optional("agent", run.Agent), optional("source_address", run.Source)}
	if len(run.Labels) > 0 {
		fields = append(fields, zap.Reflect("labels", run.Labels))
	}
	if run.Build != (report.Build{}) {
		fields = append(fields, zap.Reflect("build", run.Build))
	}
	if run.ExitCode != nil {
		fields = append(fields, zap.Int("exit_code", *run.ExitCode), zap.Int("reruns", run.Reruns))
	}
	return fields
}
