package bus

import clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"

// The publisher's methods for the request API. Send alone changes anything, and is safe to repeat.
var (
	Features = Method[*clusterv1.FeaturesRequest, *clusterv1.FeaturesReply]{"features"}
	Fees     = Method[*clusterv1.FeesRequest, *clusterv1.FeesReply]{"fees"}
	Send     = Method[*clusterv1.SendRequest, *clusterv1.SendReply]{"send"}
	MinedTx  = Method[*clusterv1.MinedTxRequest, *clusterv1.MinedTxReply]{"minedtx"}
)
