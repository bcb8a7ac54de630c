package limit

import (
	"errors"
	"net"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

const lobbyGrace = 2 * time.Second

// pipes is a listener that always has another connection.
type pipes struct{ net.Listener }

func (pipes) Accept() (net.Conn, error) { c, _ := net.Pipe(); return c, nil }

func accept(t *testing.T, l net.Listener) net.Conn {
	c, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func open(conns ...net.Conn) (state string) {
	for _, c := range conns {
		state += map[bool]string{true: "o", false: "x"}[c.SetDeadline(time.Time{}) == nil]
	}
	return state
}

func TestANewcomerTakesThePlaceOfWhoeverHasBeenUnclaimedLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := Gate{Grace: lobbyGrace, Lobby: 2, Reporter: quiet}.Listener(pipes{}), time.Now()
		claimed := accept(t, l)
		release := Claim(claimed.LocalAddr())
		a, b := accept(t, l), accept(t, l)
		c := accept(t, l)
		if got := open(claimed, a, b, c); got != "oxoo" || time.Since(start) != lobbyGrace {
			t.Errorf("after %s the connections are %s", time.Since(start), got)
		}
		release()
		if d := accept(t, l); open(claimed, b, c, d) != "oxxo" {
			t.Errorf("once the first is idle again, the connections are %s", open(claimed, b, c, d))
		}
	})
}

func TestACrowdThatAuthenticatesLosesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Gate{Grace: lobbyGrace, Lobby: 2, Reporter: quiet}.Listener(pipes{})
		var conns []net.Conn
		for range 10 {
			c := accept(t, l)
			conns = append(conns, c)
			time.AfterFunc(lobbyGrace/2, func() { Claim(c.LocalAddr()) })
		}
		if got := open(conns...); got != "oooooooooo" {
			t.Errorf("the connections are %s", got)
		}
	})
}

func TestAtTheCapOnlyAConnectionWithoutCredentialsGivesWay(t *testing.T) {
	for _, authenticates := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			l := Gate{Grace: lobbyGrace, Lobby: 10, Max: 1, Authenticates: authenticates, Reporter: quiet}.Listener(pipes{})
			first, second := accept(t, l), accept(t, l)
			if refused := errors.Is(Refusal(second.LocalAddr()), ErrFull); refused == authenticates || (open(first) == "o") != refused {
				t.Errorf("with credentials %t, refused is %t and the first is %s", authenticates, refused, open(first))
			}
			Claim(second.LocalAddr())
			third := accept(t, l)
			time.Sleep(2 * refusalTime)
			if Refusal(third.LocalAddr()) == nil || open(third) != "x" {
				t.Errorf("with credentials %t, one over the cap is served, or stays", authenticates)
			}
		})
	}
}

func TestAnUnclaimedConnectionCanBeChargedOnlySoMuch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Gate{Grace: lobbyGrace, Lobby: 2, Reporter: quiet}.Listener(pipes{})
		claimed, unclaimed := accept(t, l), accept(t, l)
		Claim(claimed.LocalAddr())
		allowed := map[net.Conn]int{}
		for range 10 {
			for _, c := range []net.Conn{claimed, unclaimed} {
				if Charge(c.LocalAddr(), lobbyBytes/2) {
					allowed[c]++
				}
			}
		}
		time.Sleep(2 * lobbyGrace)
		if allowed[claimed] != 10 || allowed[unclaimed] != 3 || open(claimed, unclaimed) != "ox" {
			t.Errorf("they were allowed %d and %d, and are %s", allowed[claimed], allowed[unclaimed], open(claimed, unclaimed))
		}
	})
}

func TestTheKernelHoldsLittleForAClientThatDoesNotRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		return // it takes a whole write, whatever the buffer
	}
	raw, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	client, err := net.Dial("tcp", raw.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_ = client.(*net.TCPConn).SetReadBuffer(16 << 10)
	server := accept(t, Gate{Grace: lobbyGrace, Lobby: 1, Reporter: quiet}.Listener(raw))
	defer server.Close()
	_ = server.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)) // it can only make the count lower
	if n, _ := server.Write(make([]byte, 16<<20)); n > 4*SocketBytes {
		t.Errorf("the kernel took %d bytes", n)
	}
}
