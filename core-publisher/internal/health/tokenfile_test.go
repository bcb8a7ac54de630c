package health

import "testing"

func TestABadTokenFileStandsUntilNoGatewayHasOne(t *testing.T) {
	r := newRig(thresholds{})
	r.tokenFile("a", true, at(0))
	r.want(t)
	r.tokenFile("a", false, at(0))
	r.tokenFile("b", false, at(1))
	r.tokenFile("a", true, at(2))
	r.want(t, "token_file_invalid raised critical gateway=a")
	r.tokenFile("b", true, at(3))
	r.want(t, "token_file_invalid cleared critical")

	// A gateway that has stopped says nothing more.
	r.tokenFile("b", false, at(10))
	r.tokenFile("b", false, at(20))
	r.checkTokenFiles(at(50))
	r.want(t, "token_file_invalid raised critical gateway=b")
	r.checkTokenFiles(at(51))
	r.want(t, "token_file_invalid cleared critical")
}
