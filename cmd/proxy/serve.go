package main

import (
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/internal/app/run"
	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/config"
)

// defaultDrainTimeout ends before Kubernetes' 30 s of grace do.
const defaultDrainTimeout = "25s"

type serveFlags struct {
	proxy         proxyFlags
	listen, admin netip.AddrPort
	adminHosts    []string
	pageFrom      []netip.Prefix
	reportTo      *url.URL
	authFile      string
	allowFrom     []netip.Prefix
	drainTimeout  time.Duration
	linkListen    netip.AddrPort
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the proxy as a daemon or a sidecar",
		Long: `Run the proxy until SIGTERM, keeping history in the state folder. It also counts
the records of each run that goes through it or names it with --report-to.
The admin listener has /metrics, /healthz, /readyz, /api/v1/report and a live page.`,
		Example: `  tlsmedic serve &
  eval "$(tlsmedic env)"

  tlsmedic serve --intercept auto
  tlsmedic serve --listen :8899 --admin :9899 --allow-from 10.0.0.0/8`,
		Args: noArguments,
		RunE: f.serve,
	}
	flags := cmd.Flags()
	flags.Var(single(&f.listen, "ADDR", serve.DefaultListen, addressOr(serve.DefaultListen)), "listen", "the proxy's address")
	flags.Var(single(&f.admin, "ADDR", serve.DefaultAdmin, parseAdmin), "admin", `the admin listener's address, or "off"`)
	flags.Var(repeated(&f.adminHosts, "NAME", each(parseHost)), "admin-host", "more names that the admin listener answers to")
	flags.Var(repeated(&f.pageFrom, "CIDR", each(parseNetwork)), "page-from", "show the live page and its JSON to these networks only")
	flags.Var(single(&f.reportTo, "URL", "", run.ParseReportTo), "report-to", "pass each run on to the serve at this proxy address")
	flags.Var(single(&f.authFile, "FILE", "", parsePath), "auth-file", "ask clients for one of this file's user:password lines")
	flags.Var(repeated(&f.allowFrom, "CIDR", each(parseNetwork)), "allow-from", "accept clients from these networks only")
	flags.Var(single(&f.drainTimeout, "TIME", defaultDrainTimeout, parseDuration), "drain-timeout", "after SIGTERM, wait this long for open connections")
	flags.Var(single(&f.linkListen, "ADDR", "", parseLinkListen), "link-listen", "be a gateway: take protected links on this UDP address")
	f.proxy.register(cmd, "info")
	cmd.SetUsageFunc(usageByTopic)
	return cmd
}

func parseAdmin(typed string) (netip.AddrPort, error) {
	if strings.EqualFold(typed, "off") {
		return netip.AddrPort{}, nil
	}
	return addressOr(serve.DefaultAdmin)(typed)
}

func (f *serveFlags) serve(cmd *cobra.Command, _ []string) error {
	u, err := f.loadGuarded()
	if err != nil {
		return err
	}
	closeKeyLog, err := f.proxy.keyLog.open(&u.config)
	if err != nil {
		return err
	}
	defer closeKeyLog()
	signals := catchStopSignals()
	defer signal.Stop(signals)

	link, err := openGateway(f.linkListen, f.proxy.upstream.linkKeys, &u)
	if err != nil {
		return err
	}
	listener, admin, err := f.listeners()
	if err != nil {
		return err
	}
	log := logging.New(cmd.ErrOrStderr(), f.proxy.logOptions(cmd.ErrOrStderr()))
	defer log.Close()
	for _, warning := range strayVariables(cmd.Root()) {
		log.Warn(warning)
	}
	settings := f.proxy.settings(u, log)
	settings.SharesLogin = f.authFile != "" || len(f.allowFrom) > 0
	return serve.Service{
		Settings:     settings,
		Way:          u.way,
		Listener:     listener,
		Admin:        admin,
		Link:         link,
		AdminHosts:   f.adminHosts,
		PageFrom:     f.pageFrom,
		ReportTo:     f.reportTo,
		DrainTimeout: f.drainTimeout,
		Upstream:     u.routes.String(),
	}.Run(cmd.Context(), signals)
}

// catchStopSignals returns the channel of the signals that start a drain.
func catchStopSignals() chan os.Signal {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Under nohup it stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A log collector that goes away must not take the proxy with it.
	signal.Ignore(syscall.SIGPIPE)
	return signals
}

// loadGuarded adds who may use the proxy, and refuses to open it to everyone.
func (f *serveFlags) loadGuarded() (upstream, error) {
	if !f.listen.Addr().IsLoopback() && f.authFile == "" && len(f.allowFrom) == 0 {
		return upstream{}, usageError("on %s anyone on the network could use the proxy; add --auth-file or --allow-from, or listen on 127.0.0.1", f.listen)
	}
	if f.listen == f.admin && f.listen.Port() != 0 {
		return upstream{}, usageError("--listen and --admin are both %s; give each its own port", f.listen)
	}
	u, err := f.proxy.load(f.listen)
	u.config.AllowFrom = f.allowFrom
	if err != nil || f.authFile == "" {
		return u, err
	}
	logins, err := readLogins("--auth-file", f.authFile)
	u.config.Authenticate = config.LoginChecker(logins)
	return u, err
}

func (f *serveFlags) listeners() (listener, admin net.Listener, err error) {
	listener, err = serve.Listen(f.listen, "--listen")
	if err != nil || !f.admin.IsValid() {
		return listener, nil, err
	}
	if admin, err = serve.Listen(f.admin, "--admin"); err != nil {
		listener.Close()
	}
	return listener, admin, err
}
