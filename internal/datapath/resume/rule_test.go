package resume

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func headerOf(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func requestOf(method, target string, headers ...string) *http.Request {
	req := httptest.NewRequest(method, target, nil)
	req.Header = headerOf(headers...)
	return req
}

func TestMayThisBeSentAgain(t *testing.T) {
	const yes = inspect.Obstacle("")
	for s, want := range map[situation]inspect.Obstacle{
		{method: "GET", reach: reachedWhole}:                      yes,
		{method: "HEAD", reach: reachedWhole}:                     yes,
		{method: "OPTIONS", reach: reachedWhole}:                  yes,
		{method: "GET", reach: reachedWhole, conditional: true}:   yes,
		{method: "GET", reach: reachedWhole, stream: true}:        inspect.ObstacleStream,
		{method: "GET", reach: reachedWhole, bodyLost: true}:      inspect.ObstacleTooLarge,
		{method: "POST", reach: reachedNothing}:                   yes,
		{method: "POST", reach: reachedNothing, stream: true}:     yes,
		{method: "POST", reach: reachedNothing, bodyLost: true}:   inspect.ObstacleTooLarge,
		{method: "POST", reach: reachedPart}:                      inspect.ObstacleEffect,
		{method: "POST", reach: reachedWhole}:                     inspect.ObstacleEffect,
		{method: "PATCH", reach: reachedPart}:                     inspect.ObstacleEffect,
		{method: "DELETE", reach: reachedWhole}:                   inspect.ObstacleEffect,
		{method: "PROPFIND", reach: reachedWhole}:                 inspect.ObstacleEffect,
		{method: "PUT", reach: reachedPart}:                       yes,
		{method: "PUT", reach: reachedNothing, conditional: true}: yes,
		{method: "PUT", reach: reachedPart, conditional: true}:    inspect.ObstacleConditional,
		{method: "PUT", reach: reachedPart, bodyLost: true}:       inspect.ObstacleTooLarge,
		{method: "PUT", reach: reachedWhole}:                      inspect.ObstacleEffect,
	} {
		if got := s.obstacle(); got != want {
			t.Errorf("%+v: %q, want %q", s, got, want)
		}
	}
}

func TestConditional(t *testing.T) {
	for req, want := range map[*http.Request]bool{
		requestOf("PUT", "/b?comp=block&blockid=AA", "X-Ms-Lease-Id", "1"): false,
		requestOf("PUT", "/b", "If-None-Match", "*"):                       true,
		requestOf("PUT", "/b", "x-ms-if-tags", "a"):                        true,
		requestOf("PUT", "/b", "x-goog-if-generation-match", "0"):          true,
		requestOf("PUT", "/b?ifGenerationMatch=0"):                         true,
		requestOf("PUT", "/b?ifMetagenerationNotMatch=1"):                  true,
		requestOf("PUT", "/b?comp=appendblock"):                            true,
	} {
		if conditional(req) != want {
			t.Errorf("%v %v: want %v", req.URL, req.Header, want)
		}
	}
}
