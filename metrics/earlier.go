package metrics

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// groupLimit is twice the text of a group of 1,000 hosts. A larger group starts afresh.
const groupLimit = 16 << 20

// ownLabels are those of tlsmedic's series. One with a further label is in another group.
var ownLabels = []string{"agent", "direction", "host", "impact", "kind", "label", "outcome", "reason", "result", "value"}

// families holds what earlier runs left in a group of a Pushgateway, by name.
// A gateway only stores, so it is each run's job to add itself to them.
type families map[string]*dto.MetricFamily

// readGroup picks one group's counters, histograms and times of faults from a
// gateway's page, without the group's labels. It returns nil for a page that it cannot read.
func readGroup(page io.Reader, group map[string]string) families {
	var text bytes.Buffer
	// The page holds the whole fleet, so most of it is dropped before parsing.
	lines, pairs := bufio.NewScanner(page), labelPairs(group)
	for lines.Scan() && text.Len() <= groupLimit {
		line := lines.Text()
		lacks := func(pair string) bool { return !strings.Contains(line, pair) }
		if strings.HasPrefix(line, "# TYPE "+prefix) || strings.HasPrefix(line, "# HELP "+prefix) ||
			strings.HasPrefix(line, prefix) && !slices.ContainsFunc(pairs, lacks) {
			text.WriteString(line + "\n")
		}
	}
	if text.Len() > groupLimit {
		return families{}
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	found, err := parser.TextToMetricFamilies(&text)
	if err != nil || lines.Err() != nil {
		return nil
	}
	for name, family := range found {
		family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return !inGroup(series, group) || isZero(series) })
		for _, series := range family.Metric {
			dropLabels(series, group)
		}
		lasting := family.GetType() != dto.MetricType_GAUGE || strings.Contains(name, "_last_")
		if !lasting || len(family.Metric) == 0 {
			delete(found, name)
		}
	}
	return found
}

// labelPairs spells labels as the text format does.
func labelPairs(labels map[string]string) (pairs []string) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for name, value := range labels {
		pairs = append(pairs, name+`="`+escape.Replace(value)+`"`)
	}
	return pairs
}

func inGroup(series *dto.Metric, group map[string]string) bool {
	return !slices.ContainsFunc(series.Label, func(label *dto.LabelPair) bool {
		if value, grouping := group[label.GetName()]; grouping {
			return label.GetValue() != value
		}
		return !slices.Contains(ownLabels, label.GetName())
	})
}

// isZero finds the counters that need not be carried on, so that a group does not keep fifty for every host that it ever met.
func isZero(series *dto.Metric) bool { return series.Counter != nil && series.Counter.GetValue() == 0 }

func dropLabels(series *dto.Metric, group map[string]string) {
	series.Label = slices.DeleteFunc(slices.Clone(series.Label), func(label *dto.LabelPair) bool {
		_, grouping := group[label.GetName()]
		return grouping
	})
}

// continueWith returns own with the earlier series added to it. It changes own, and not earlier.
func (earlier families) continueWith(own []*dto.MetricFamily, group map[string]string) []*dto.MetricFamily {
	left := maps.Clone(earlier)
	for _, family := range own {
		if before := left[family.GetName()]; before != nil && before.GetType() == family.GetType() {
			continueFamily(family, before, group)
		}
		delete(left, family.GetName())
	}
	return slices.AppendSeq(own, maps.Values(left))
}

func continueFamily(family, before *dto.MetricFamily, group map[string]string) {
	byLabels := map[uint64]*dto.Metric{}
	for _, series := range family.Metric {
		dropLabels(series, group)
		byLabels[signature(series)] = series
	}
	for _, was := range before.Metric {
		switch series := byLabels[signature(was)]; {
		case series == nil:
			family.Metric = append(family.Metric, was)
		case series.Counter != nil:
			series.Counter.Value = new(series.Counter.GetValue() + was.Counter.GetValue())
		case series.Histogram != nil:
			addHistogram(series.Histogram, was.Histogram)
		}
	}
}

func signature(series *dto.Metric) uint64 {
	labels := map[string]string{}
	for _, label := range series.Label {
		labels[label.GetName()] = label.GetValue()
	}
	return model.LabelsToSignature(labels)
}

// addHistogram leaves h alone if was has other buckets. A parsed histogram has one more, for +Inf.
func addHistogram(h, was *dto.Histogram) {
	sameBound := func(a, b *dto.Bucket) bool { return a.GetUpperBound() == b.GetUpperBound() }
	if len(was.GetBucket()) != len(h.Bucket)+1 || !slices.EqualFunc(h.Bucket, was.Bucket[:len(h.Bucket)], sameBound) {
		return
	}
	h.SampleCount = new(h.GetSampleCount() + was.GetSampleCount())
	h.SampleSum = new(h.GetSampleSum() + was.GetSampleSum())
	for i, bucket := range h.Bucket {
		bucket.CumulativeCount = new(bucket.GetCumulativeCount() + was.Bucket[i].GetCumulativeCount())
	}
}
