package lab

import (
	"encoding/binary"
	"io"
	"net"
)

// Relay serves host by passing each connection, across link, to a TLS server of another program at address.
func (l *Lab) Relay(host, address string, link *Link) {
	ip := l.freeIP()
	l.DNS.Set(host, At(ip))
	l.ServeTCP(ip, func(tcp *net.TCPConn) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		client := link.carry(tcp)
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.(*net.TCPConn).CloseWrite()
		}()
		// A link takes each write for a record.
		for record := make([]byte, headerSize+1<<16); ; {
			if _, err := io.ReadFull(server, record[:headerSize]); err != nil {
				return
			}
			n, _ := io.ReadFull(server, record[headerSize:][:binary.BigEndian.Uint16(record[3:])])
			if _, err := client.Write(record[:headerSize+n]); err != nil {
				return
			}
		}
	})
}
