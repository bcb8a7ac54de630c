// Package wake starts a goroutine's work: when another says that there is some, or by the clock.
package wake

// Up signals a channel that has room for one. Several calls may wake its reader only once.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
