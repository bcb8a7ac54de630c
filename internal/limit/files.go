package limit

import (
	"fmt"
	"time"

	"github.com/satcast/satcast/internal/checkup"
)

// manyFiles stands for no limit on open files.
const manyFiles = 1 << 24

// lobby is as many as a listener wants, but no more than a sixteenth of the open files.
func lobby(wanted int) int { return max(1, min(wanted, OpenFiles()/16)) }

// StreamFiles returns how many of the open files streams may take. The rest are for the lobbies, of which a
// process has up to four, and for the bus, Redis and a node's own files.
func StreamFiles() int {
	files := OpenFiles()
	return max(1, files-2*lobby(clientLobby)-2*lobby(operatorLobby)-min(files/4, 1024))
}

// MoreFiles is the remedy for too few.
const MoreFiles = "raise the hard limit, with `ulimit -n` as root, LimitNOFILE in systemd or --ulimit nofile in Docker"

// CheckFiles is for a role that has no clients' streams, but peers, indexes or webhooks.
func CheckFiles(report checkup.Report) {
	const subject, least = "open files", 1024
	if files := OpenFiles(); files < least {
		report.Warn(subject, fmt.Errorf("the limit of %d is under %d", files, least), MoreFiles)
	} else {
		report.OK(subject, "the limit is %d", files)
	}
}

const clientLobby, operatorLobby = 1024, 128

// ClientGate is for a gateway's listener. A fleet of wallets connects at once, and over slow links.
func ClientGate(option string, r Reporter) Gate {
	return Gate{Lobby: lobby(clientLobby), LobbyOption: option, Grace: 2 * time.Second, Reporter: r}
}

// OperatorGate is for a listener whose few clients are near, and ask at once. Its lobby turns over
// fast, so that a probe does not wait behind a crowd of idle connections.
func OperatorGate(option string, r Reporter) Gate {
	return Gate{Lobby: lobby(operatorLobby), LobbyOption: option, Grace: 100 * time.Millisecond, Reporter: r}
}
