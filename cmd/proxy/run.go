package main

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tlsmedic/tlsmedic/internal/app/logging"
	"github.com/tlsmedic/tlsmedic/internal/app/run"
	"github.com/tlsmedic/tlsmedic/internal/app/serve"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/config/egress"
	"github.com/tlsmedic/tlsmedic/internal/config/pattern"
	"github.com/tlsmedic/tlsmedic/internal/report/render"

	"github.com/spf13/pflag"
)

type runFlags struct {
	proxy   proxyFlags
	outputs run.Outputs
	reruns  int
	quiet   bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run one command behind a private proxy, then print a verdict",
		Long: `Run one command behind a private proxy, then print a verdict on stderr.
The command keeps its terminal, its signals and its exit code.

By default nothing is decrypted: tlsmedic steers past addresses that serve the
wrong certificate, and diagnoses the rest. A damaged transfer can be healed only
if its host is decrypted. "--intercept auto" does that for the downloads of
Terraform, OpenTofu and Pulumi, and for any host once it has shown damage;
--rerun gives the command another try when it has. "--intercept deploy" decrypts
all that those three tools themselves connect to, from the first byte: use it,
and no --rerun, for an apply. TLSMEDIC_DISABLE=1 runs the command untouched.

Presets for --intercept: ` + strings.Join(pattern.Presets(), ", ") + ".",
		Example: `  tlsmedic run --intercept auto --rerun 3 -- terraform init
  tlsmedic run --intercept deploy -- pulumi up
  tlsmedic run --intercept package-registries --quiet --report tls.html -- npm ci`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	// What follows the command's name is the command's, even with no "--".
	flags.SetInterspersed(false)
	flags.Var(repeated(&f.outputs.Reports, "FILE", parseReports), "report", "write a report: .json, .md, .html or .txt")
	flags.Var(single(&f.reruns, "N", "", atLeast(0)), "rerun", "run the command up to N more times if the network failed it")
	flags.BoolVar(&f.quiet, "quiet", false, "write nothing to stderr unless the command fails")
	flags.Var(single(&f.outputs.MetricsFile, "FILE", "", parsePath), "metrics-file", "write Prometheus metrics for a textfile collector")
	flags.Var(single(&f.outputs.PushURL, "URL", "", run.CheckPushURL), "push-url", "send the metrics to this Pushgateway")
	flags.BoolVar(&f.proxy.trust.TrustCA, "trust-ca", false, "put this run's CA into the system's trust store until the command ends")
	flags.Var(single(&f.outputs.ReportTo, "URL", "", run.ParseReportTo), "report-to", "hand the records to the serve at this proxy address")
	f.proxy.register(cmd, "warn")
	cmd.SetUsageFunc(usageByTopic)
	return cmd
}

func parseReports(typed string) ([]string, error) {
	paths, err := parsePaths(typed)
	for _, path := range paths {
		if _, err := render.FormatOf(path); err != nil {
			return nil, errors.New("cannot tell the format of " + shownPath(path) + "; end its name in .json, .md or .html")
		}
	}
	return paths, err
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageError("run needs a command, as in: tlsmedic run -- terraform init")
	}
	if strayBeforeDashes(args, cmd.ArgsLenAtDash()) {
		return usageError(`a word before "--" is neither a flag nor its value; quote a list that has spaces, or put "--" before the command`)
	}
	console := run.NewConsole(os.Stderr, f.quiet)
	job := run.Job{Args: args, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Console: console}
	if os.Getenv(heirVariable) != "" {
		return job.Inherit(func(j *run.Job, listener net.Listener) error {
			return f.load(j, listener, logging.New(io.Discard, logging.Options{}))
		})
	}
	for _, path := range f.outputs.Reports {
		run.RemoveStale(path)
	}
	if disabled, ok := parseSwitch(os.Getenv(config.DisableVariable)); disabled || !ok {
		return ended(job.RunUntouched(nil))
	}
	warnOfStrayVariables(console, cmd)
	if err := f.checkOutputs(); err != nil {
		return err
	}
	return f.runBehindProxy(cmd, job)
}

// heirVariable marks the copy of a run that serves what its command has left in the background.
const heirVariable = "_TLSMEDIC_HEIR"

func heir() *exec.Cmd {
	program, _ := os.Executable() // Without it the heir cannot start, and that is reported.
	return &exec.Cmd{Path: program, Args: os.Args, Env: append(os.Environ(), heirVariable+"=1")}
}

func (f *runFlags) runBehindProxy(cmd *cobra.Command, job run.Job) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return ended(job.RunUntouched(err))
	}
	defer listener.Close()
	options := f.proxy.logOptions(os.Stderr)
	options.NoFindings = !cmd.Flags().Changed("log-level")
	log := logging.New(job.Console, options)
	defer log.Close()
	if err := f.load(&job, listener, log); errors.As(err, new(*egress.EnvironmentError)) {
		return ended(job.RunUntouched(err))
	} else if err != nil {
		return err
	}
	closeKeyLog, err := f.proxy.keyLog.open(&job.Settings.Proxy)
	if err != nil {
		return err
	}
	defer closeKeyLog()

	if !f.proxy.observeOnly {
		job.Reruns = f.reruns
	}
	job.Watch, job.Heir = job.Reruns > 0 || !isTerminal(os.Stderr), heir
	job.Outputs = f.outputs
	job.Outputs.Color = useColor(os.Stderr)
	job.Line, job.Inputs = typedLine(cmd.Flags(), job.Args), os.Getenv(config.TemplateVariable) != ""
	return ended(job.Run(listener))
}

// load gives a job the settings of a proxy on listener.
func (f *runFlags) load(job *run.Job, listener net.Listener, log *logging.Log) error {
	u, err := f.proxy.load(serve.AddressOf(listener))
	job.Settings, job.Way, job.Through = f.proxy.settings(u, log), u.way, u.through
	job.Named = slices.Concat(f.proxy.intercept.Hosts, f.proxy.upstream.noProxy)
	if f.proxy.allowTo != nil { // A host in NO_PROXY would get past it.
		job.Named, _ = pattern.Parse("all")
	}
	return err
}

// strayBeforeDashes tells "--intercept a.example b.example -- make" from "git log -- file".
func strayBeforeDashes(args []string, dashesAt int) bool {
	if dashesAt >= 0 || !slices.Contains(args, "--") {
		return false
	}
	_, err := exec.LookPath(args[0])
	return errors.Is(err, exec.ErrNotFound)
}

func (f *runFlags) checkOutputs() error {
	for _, path := range f.outputs.Reports {
		if err := run.CheckWritable(path); err != nil {
			return usageError("--report %s: %w", shownPath(path), err)
		}
	}
	if path := f.outputs.MetricsFile; path != "" {
		if err := run.CheckWritable(path); err != nil {
			return usageError("--metrics-file %s: %w", shownPath(path), err)
		}
	}
	return nil
}

// typedLine returns this run's command line as the user gave it, since flags keep only what they made of it.
func typedLine(flags *pflag.FlagSet, command []string) run.Line {
	line := run.Line{Program: os.Args[0], Command: command}
	// These words have been parsed once without error.
	_ = flags.ParseAll(os.Args[slices.Index(os.Args, "run")+1:], func(flag *pflag.Flag, value string) error {
		line.Flags = append(line.Flags, run.Flag{Name: flag.Name, Value: value, Switch: flag.NoOptDefVal != ""})
		return nil
	})
	flags.Visit(func(flag *pflag.Flag) {
		if !slices.ContainsFunc(line.Flags, func(typed run.Flag) bool { return typed.Name == flag.Name }) {
			line.Flags = append(line.Flags, run.Flag{Name: flag.Name, Value: os.Getenv(config.VariableOf(flag.Name)), Inherited: true})
		}
	})
	return line
}
