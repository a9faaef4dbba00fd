package deploy

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	promquery "github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const dashboardFile = "deploy/grafana/tlsmedic.json"

// validateDashboard uses the types that Grafana generates from its schema, which refuse unknown and missing fields.
//
//nolint:staticcheck // The classic schema is the one that every Grafana imports.
func validateDashboard(text string) error {
	types := cog.NewRuntime()
	types.RegisterDataqueryVariant(promquery.VariantConfig())
	types.RegisterPanelcfgVariant(stat.VariantConfig())
	types.RegisterPanelcfgVariant(table.VariantConfig())
	types.RegisterPanelcfgVariant(timeseries.VariantConfig())
	var d dashboard.Dashboard
	if err := json.Unmarshal([]byte(text), &d); err != nil {
		return err
	}
	faults := []error{d.Validate(), new(dashboard.Dashboard).UnmarshalJSONStrict([]byte(text))}

	// The strict pass does not look into queries.
	var raw struct {
		Panels []struct{ Targets []json.RawMessage }
	}
	faults = append(faults, json.Unmarshal([]byte(text), &raw))
	for _, panel := range raw.Panels {
		for _, target := range panel.Targets {
			faults = append(faults, new(promquery.Dataquery).UnmarshalJSONStrict(target))
		}
	}
	// Where it finds no fault, it returns an empty list and not nil.
	return errors.Join(slices.DeleteFunc(faults, func(err error) bool { return err != nil && err.Error() == "" })...)
}

func TestDashboardFitsGrafanasSchema(t *testing.T) {
	text := read(t, dashboardFile)
	check(t, validateDashboard(text))
	for _, field := range []string{"gridPos", "sortBy", "colorMode", "drawStyle", "legendFormat"} {
		if validateDashboard(strings.Replace(text, `"`+field+`"`, `"misspelt"`, 1)) == nil {
			t.Errorf("a misspelt %s passes", field)
		}
	}
}

type query struct{ panel, expr string }

// dashboardQueries returns the queries of every panel and variable, filled in as Grafana would for "All".
func dashboardQueries(t *testing.T) (queries []query) {
	var board struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	check(t, json.Unmarshal([]byte(read(t, dashboardFile)), &board))
	values := map[string]string{"__range": "6h", "__range_s": "21600", "__interval": "3m", "__rate_interval": "3m"}
	values["__from"] = strconv.FormatInt(time.Now().Add(-6*time.Hour).UnixMilli(), 10)
	fill := func(expr string) string { return os.Expand(expr, func(name string) string { return values[name] }) }
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			values[variable.Name] = variable.AllValue
			queries = append(queries, query{variable.Name, labelValues.ReplaceAllString(fill(variable.Query), `count by ($2) ($1)`)})
		}
	}
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{panel.Title, fill(target.Expr)})
		}
	}
	return queries
}
