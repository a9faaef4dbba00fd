package child

import "syscall"

// attributes has the command told to stop if this process is killed, since its proxy is then gone.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
