// Command bench measures what tlsmedic costs, on Linux. No packet leaves the machine.
//
//	go run ./internal/tools/bench -bin bin/tlsmedic          # beside other proxies
//	go run ./internal/tools/bench -bin bin/tlsmedic -scale   # start-up, delays, and ten times the work
//	go run ./internal/tools/bench -bin bin/tlsmedic -distant # times across a link with delay and a rate limit
//	go run ./internal/tools/bench -bin bin/tlsmedic -damaged # the protected link, beside wireguard-go if that is on PATH
//
// The peers are bare goproxy and whichever of Squid, tinyproxy and mitmproxy are
// on PATH, with caches and logs off. tlsmedic runs as "serve", with diagnosis,
// metrics and history on. Cost is a proxy's own CPU time or resident memory,
// which the load generator cannot inflate by competing for the same cores.
// Contenders take turns, and each figure is the median of the rounds.
package main
