package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
)

const (
	tokenHost    = "api.ecr.eu-west-1.amazonaws.com"
	registryHost = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	registryUser = "AWS"
)

var errPlan = errors.New("the plan no longer holds")

func rotatedToken() incident {
	return incident{
		title: "A saved plan fails, and prints a registry token",
		story: "A stand-in for a deploy tool logs in to a registry at preview, and again at up. The registry issues a new token each time.",
		play:  playRotatedToken,
	}
}

func playRotatedToken(ctx context.Context, s *scene) error {
	registry := new(registry)
	s.Site(tokenHost, &lab.Origin{IP: "203.0.113.30", Handler: http.HandlerFunc(registry.mint)})
	s.Site(registryHost, &lab.Origin{IP: "203.0.113.31", Handler: http.HandlerFunc(registry.admit)})

	s.attempt("Without tlsmedic", "")
	tool := new(deployTool)
	if err := tool.run(ctx, s.direct); err != nil {
		return err
	}
	err := tool.run(ctx, s.direct)
	if !errors.Is(err, errPlan) {
		return errors.Join(errors.New("the second login should have broken the plan"), err)
	}
	s.failure(err)

	s.attempt("With tlsmedic diff preview.json up.json", "up still fails, since tokens are never replayed")
	tool = new(deployTool)
	var reports [2]report.Report
	for i, want := range []error{nil, errPlan} {
		r, err := s.proxied(func(client *http.Client) error { return tool.run(ctx, client) }, tokenHost, registryHost)
		if !errors.Is(err, want) {
			return errors.Join(errors.New("the proxy should have changed nothing for the tool"), err)
		}
		if reports[i], err = saveAndLoad(r, registry); err != nil {
			return err
		}
	}
	difference := report.Compare(reports[0], reports[1])
	if before, after := fingerprint(reports[0]), fingerprint(reports[1]); !difference.Changed() || before == "" || after == "" || before == after {
		return errors.New("the reports should have shown that the registry's credential changed")
	}
	s.success("the change is found by keyed fingerprints, and neither report holds a token")
	s.quote(difference.Write)
	return nil
}

// saveAndLoad takes r through the file format, and searches that for tokens.
func saveAndLoad(r report.Report, registry *registry) (report.Report, error) {
	var file bytes.Buffer
	if err := render.Write(&file, r, render.JSON, false); err != nil {
		return r, err
	}
	for _, token := range registry.issued() {
		login := base64.StdEncoding.EncodeToString([]byte(registryUser + ":" + token))
		if bytes.Contains(file.Bytes(), []byte(token)) || bytes.Contains(file.Bytes(), []byte(login)) {
			return r, errors.New("a report holds a token")
		}
	}
	return report.Read(&file)
}

// fingerprint returns that of the one credential that the registry was shown.
func fingerprint(r report.Report) string {
	for _, host := range r.Hosts {
		if host.Host == registryHost && len(host.Credentials) == 1 {
			return host.Credentials[0].Fingerprint
		}
	}
	return ""
}

// A registry issues a new token to whoever asks, and admits those who hold one.
type registry struct {
	mu     sync.Mutex
	tokens []string
}

func (g *registry) issued() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.tokens)
}

func (g *registry) mint(w http.ResponseWriter, _ *http.Request) {
	token := rand.Text()[:12]
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tokens = append(g.tokens, token)
	_, _ = io.WriteString(w, token)
}

func (g *registry) admit(w http.ResponseWriter, r *http.Request) {
	if _, token, _ := r.BasicAuth(); !slices.Contains(g.issued(), token) {
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// A deployTool saves its inputs in a plan on its first run, and holds later runs to them.
type deployTool struct{ planned string }

func (t *deployTool) run(ctx context.Context, client *http.Client) error {
	token, err := login(ctx, client)
	switch {
	case err != nil:
		return err
	case t.planned == "":
		t.planned = token
	case t.planned != token:
		return fmt.Errorf("%w: password changed from %q to %q", errPlan, t.planned, token)
	}
	return nil
}

func login(ctx context.Context, client *http.Client) (string, error) {
	mint, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+tokenHost, nil)
	if err != nil {
		return "", err
	}
	mint.Header.Set("X-Amz-Target", "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken")
	token, err := do(client, mint)
	if err != nil {
		return "", err
	}
	ping, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+registryHost+"/v2/", nil)
	if err != nil {
		return "", err
	}
	ping.SetBasicAuth(registryUser, string(token))
	_, err = do(client, ping)
	return string(token), err
}
