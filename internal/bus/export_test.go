package bus

// NewMsg lets a test send what no role would, as a role of this release.
var NewMsg = newMsg

func (c *Conn) ReceivedBytes() uint64 { return c.nats.Stats().InBytes }
