package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/trust/provision"
	"github.com/tlsmedic/tlsmedic/metrics"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// proxyFlags are those that run and serve share.
type proxyFlags struct {
	upstream         upstreamFlags
	intercept        config.Interception
	noProbe, allowTo pattern.List
	keyLog           keyLogFlag
	trust            provision.Settings

	observeOnly              bool
	stallTimeout, retryTime  time.Duration
	maxHosts, maxConnections int
	stateDir                 string
	labels                   config.Labels
	metricLabels             []string
	logLevel                 zapcore.Level
	logFormat                string
}

func (f *proxyFlags) register(cmd *cobra.Command, logLevel string) {
	flags := cmd.Flags()
	flags.Var(value{kind: "HOSTS", set: f.intercept.Add}, "intercept", `decrypt and heal "auto", "deploy", names, *.suffix, a preset or "all"`)
	flags.Var(repeated(&f.intercept.Except, "HOSTS", pattern.Parse), "no-intercept", "never decrypt these")
	flags.BoolVar(&f.trust.AssumeTrusted, "assume-trusted", false, "on Windows and macOS, intercept every client though the system lacks the CA")
	flags.Var(repeated(&f.noProbe, "HOSTS", pattern.Parse), "no-probe", "make no handshake of our own with these")
	flags.BoolVar(&f.observeOnly, "observe-only", false, `record and diagnose, but never steer, retry, rerun or let "auto" or "deploy" decrypt`)
	flags.Var(repeated(&f.allowTo, "HOSTS", parseAllowTo), "allow-to", "refuse every destination but these")
	f.upstream.register(flags)
	flags.Var(single(&f.stallTimeout, "TIME", proxy.DefaultStallTimeout.String(), parsePositiveDuration), "stall-timeout", "resume a download that is silent for this long")
	flags.Var(single(&f.retryTime, "TIME", proxy.DefaultRetryTime.String(), parsePositiveDuration), "retry-time", "keep trying this long for one clean pass of a transfer")
	flags.Var(single(&f.maxHosts, "N", strconv.Itoa(metrics.DefaultMaxHosts), atLeast(1)), "max-hosts", `count further hosts together as "other"`)
	flags.Var(single(&f.maxConnections, "N", strconv.Itoa(proxy.DefaultMaxConnections), atLeast(1)), "max-connections", "refuse further clients with 503")
	flags.Var(value{kind: "KEY=VALUE", set: f.labels.Add}, "label", "add this to reports and to the log's findings")
	flags.Var(value{kind: "KEY", set: f.addMetricLabels}, "metric-label", "count runs and faults by this key of their --label")
	registerStateDir(flags, &f.stateDir)
	flags.Var(single(&f.logLevel, "LEVEL", logLevel, parseLogLevel), "log-level", "debug, info, warn or error")
	flags.Var(single(&f.logFormat, "FORMAT", "", parseLogFormat), "log-format", "console or json (default: console on a terminal)")
	f.keyLog.register(flags)
	offer(cmd, "intercept", append(pattern.Presets(), "auto", "deploy", "all")...)
	offer(cmd, "log-level", "debug", "info", "warn", "error")
	offer(cmd, "log-format", "console", "json")
}

func (f *proxyFlags) addMetricLabels(typed string) error {
	for _, key := range strings.Fields(strings.ReplaceAll(typed, ",", " ")) {
		switch {
		case strings.Contains(key, "="):
			return errors.New("give only the key, such as pool")
		case slices.Contains(f.metricLabels, key):
		case len(f.metricLabels) == metrics.MaxLabels:
			return fmt.Errorf("at most %d keys can be counted by", metrics.MaxLabels)
		default:
			f.metricLabels = append(f.metricLabels, key)
		}
	}
	return nil
}

// parseAllowTo refuses an empty list, which an unset shell variable would turn into no limit at all.
func parseAllowTo(typed string) (pattern.List, error) {
	list, err := pattern.Parse(typed)
	if err == nil && len(list) == 0 {
		err = errors.New(`the list is empty; give the hosts to allow, or "all"`)
	}
	return list, err
}

func parseLogLevel(typed string) (zapcore.Level, error) {
	level, err := zapcore.ParseLevel(strings.ToLower(typed))
	if err != nil || level > zapcore.ErrorLevel {
		return 0, errors.New("give debug, info, warn or error")
	}
	return level, nil
}

func parseLogFormat(typed string) (string, error) {
	switch format := strings.ToLower(typed); format {
	case "console", "text", "json":
		return format, nil
	}
	return "", errors.New("give console or json")
}

// load adds the flags' settings to those of the upstream.
func (f *proxyFlags) load(self netip.AddrPort) (upstream, error) {
	u, err := f.upstream.load(self)
	u.config.ObserveOnly = f.observeOnly
	u.config.NoProbe = f.noProbe.Func()
	u.config.AllowTo = f.allowTo.Func()
	u.config.StallTimeout = f.stallTimeout
	u.config.MaxConnections = f.maxConnections
	u.config.RetryTime = f.retryTime
	u.way.ByFlag = u.way.ByFlag || f.allowTo != nil
	return u, err
}

func (f *proxyFlags) settings(u upstream, log *logging.Log) app.Settings {
	intercept := f.intercept
	intercept.Auto, intercept.Deploy = intercept.Auto && !f.observeOnly, intercept.Deploy && !f.observeOnly
	return app.Settings{
		Proxy:        u.config,
		Intercept:    intercept,
		Roots:        u.roots,
		Trust:        f.trust,
		StateDir:     stateDir(f.stateDir),
		KeyPhrase:    os.Getenv(config.KeyVariable),
		MaxHosts:     f.maxHosts,
		Labels:       f.labels,
		MetricLabels: f.metricLabels,
		Version:      buildVersion(),
		Log:          log,
	}
}

func (f *proxyFlags) logOptions(w io.Writer) logging.Options {
	console := f.logFormat != "json" && (f.logFormat != "" || isTerminal(w))
	return logging.Options{Level: f.logLevel, Console: console, Color: useColor(w)}
}
