// Command base runs a command, which is ko, with the image's base in KO_DEFAULTBASEIMAGE.
//
// ko takes a base only from a registry, and no public one has satcast's /data. So this makes the base,
// and serves it on loopback for as long as the command runs.
package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "base:", err)
		os.Exit(1)
	}
}

func run(command []string) error {
	if len(command) == 0 {
		return errors.New("give the command to run")
	}
	base, err := newRepository()
	if err != nil {
		return err
	}
	registry := httptest.NewServer(base)
	defer registry.Close()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), fmt.Sprintf("KO_DEFAULTBASEIMAGE=%s/%s:%s", registry.Listener.Addr(), name, tag))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
