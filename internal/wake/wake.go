// Package wake lets one goroutine tell another that there is work, without waiting for it.
package wake

// Up signals a channel that has room for one. Several calls may wake its reader only once.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
