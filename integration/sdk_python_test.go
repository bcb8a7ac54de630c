package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

func init() {
	for _, form := range []string{"sync", "asyncio"} {
		registerSDK(sdkProgram{name: "python-" + form, command: func() (*exec.Cmd, error) {
			python, err := sdkPython()
			return exec.Command(python, "-W", "error", "../sdk/python/tests/scenario.py", form), err
		}})
	}
}

// sdkPython returns the interpreter that has the SDK and its packages.
func sdkPython() (string, error) {
	if _, err := os.Stat("../.tools/python/stamp"); err != nil {
		return "", errors.New("needs Python's packages: run .ci/python install")
	}
	return filepath.Abs("../.tools/python/bin/python")
}
