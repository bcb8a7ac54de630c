package bus

import clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"

// The publisher's methods for the request API. Send alone changes anything, and is safe to repeat.
var (
	Features = Method[*clusterv1.FeaturesRequest, *clusterv1.FeaturesReply]{"features"}
	Fees     = Method[*clusterv1.FeesRequest, *clusterv1.FeesReply]{"fees"}
	Send     = Method[*clusterv1.SendRequest, *clusterv1.SendReply]{"send"}
	MinedTx  = Method[*clusterv1.MinedTxRequest, *clusterv1.MinedTxReply]{"minedtx"}
)

// spreadBacklog is topicBacklog for messages that may have 400 KB each.
const spreadBacklog = 256

// Spreads carries broadcasts to every publisher.
var Spreads = Topic[*clusterv1.Spread]{subjectRoot + "spread", Gateway, spreadBacklog}

// Spread sends a broadcast to all of the role's servers, and each relay passes it to all of its own.
func (c *Conn) Spread(m *clusterv1.Spread) {
	if c.chooser == nil {
		Spreads.Send(c, m)
		return
	}
	for _, conn := range c.chooser.conns {
		// One that is connecting would hold up the sender.
		if c.chooser.answers(conn) {
			Spreads.Send(conn, m)
		}
	}
}
