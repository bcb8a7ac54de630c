package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

const typeScriptDir = "../sdk/typescript"

func init() {
	registerSDK(sdkProgram{name: "typescript", command: func() (*exec.Cmd, error) { return typeScript("scenario/main.ts") }})
}

// typeScript returns a command that runs one of the SDK's programs from its source, or says what is missing.
func typeScript(args ...string) (*exec.Cmd, error) {
	if _, err := exec.LookPath("node"); err != nil {
		return nil, errors.New("needs node")
	}
	if _, err := os.Stat(filepath.Join(typeScriptDir, "node_modules", "tsx")); err != nil {
		return nil, errors.New("needs `npm ci` in sdk/typescript")
	}
	// Node.js 20 has no WebSocket without the flag.
	cmd := exec.Command("node", append([]string{"--experimental-websocket", "--no-warnings", "--import", "tsx"}, args...)...)
	cmd.Dir = typeScriptDir
	return cmd, nil
}
