//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report/history"
)

// historyHosts makes a report that is larger than a pipe's buffer.
const historyHosts = 1000

func (b *bench) history(ctx context.Context, _ []mode) ([]string, error) {
	rows, err := b.tenfold(max(baseRecords, historyHosts*b.shrink), strconv.Itoa, func(records int) (span, error) {
		dir, err := os.MkdirTemp(b.dir, "history-")
		if err != nil {
			return span{}, err
		}
		defer os.RemoveAll(dir)
		if err := fillHistory(dir, records); err != nil {
			return span{}, err
		}
		return b.report(ctx, dir)
	})
	return append([]string{"report, by history records" + tenfoldColumns}, rows...), err
}

// fillHistory repeats one record for each host. It writes the file itself, since a history's own size limit is below a million records.
func fillHistory(dir string, records int) error {
	log := history.Open(dir, nil)
	for i := range historyHosts {
		log.Observe(inspect.Handshake{
			Time: time.Now(), Target: inspect.Target{Host: fmt.Sprintf("h%d.many.test", i), Port: 443},
			Result: inspect.ResultOK, Address: "192.0.2.1", Duration: 20 * time.Millisecond,
			Session: inspect.Session{Version: "TLS 1.3", Cipher: "TLS_AES_128_GCM_SHA256"},
		})
	}
	if err := log.Close(); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, "events.jsonl"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	lines, err := io.ReadAll(file)
	for written := historyHosts; written < records && err == nil; written += historyHosts {
		_, err = file.Write(lines)
	}
	return errors.Join(err, file.Close())
}

// report reads the command's usage while it waits to write the rest of its
// output. The peak in its exit status would include this process's, from before the exec.
func (b *bench) report(ctx context.Context, dir string) (s span, err error) {
	cmd := b.command(ctx, b.binary, "report", "--state-dir", dir, "--format", "json")
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return s, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	_, firstErr := output.Read(make([]byte, 1))
	s.after, err = usageOf(cmd.Process.Pid)
	_, restErr := io.Copy(io.Discard, output)
	err = errors.Join(cmd.Wait(), firstErr, err, restErr)
	s.wall = time.Since(start)
	return s, err
}
