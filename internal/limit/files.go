package limit

// manyFiles stands for no limit on open files.
const manyFiles = 1 << 24

// Lobby returns the size for a listener's lobby: as many as it wants, but no more than a sixteenth of the open files.
func Lobby(wanted int) int { return max(1, min(wanted, OpenFiles()/16)) }

// StreamFiles returns how many of the open files streams may take. The rest are for the lobbies, of which a
// process has up to four, and for the bus, Redis and a node's own files.
func StreamFiles() int {
	files := OpenFiles()
	return max(1, files-2*Lobby(GatewayLobby)-2*Lobby(OperatorLobby)-min(files/4, 1024))
}

// The lobbies that listeners want. A fleet of wallets connects at once, and an operator's programs do not.
const (
	GatewayLobby  = 1024
	OperatorLobby = 128
)
