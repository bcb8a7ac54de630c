package bus

import clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"

// adminBacklog is topicBacklog for an operator's questions, and for answers that may have 1 MB each.
const adminBacklog = 256

var (
	// Presences tells each gateway of the others in its region.
	Presences = Topic[*clusterv1.Presence]{regionRoot + "gateways", Gateway, topicBacklog}
	// Keepers tells the gateways of every region how each keeper stands.
	Keepers = Topic[*clusterv1.KeeperReport]{subjectRoot + "keepers", Keeper, topicBacklog}
	// AdminQuestions carries an operator's question to every gateway of the region.
	AdminQuestions = Topic[*clusterv1.AdminQuestion]{regionRoot + "admin", Gateway, adminBacklog}
)

// AdminAnswers carries the answers to the gateway that asked.
func AdminAnswers(gatewayID string) Topic[*clusterv1.AdminAnswer] {
	return Topic[*clusterv1.AdminAnswer]{regionRoot + "admin." + gatewayID, Gateway, adminBacklog}
}
