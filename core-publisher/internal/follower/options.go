package follower

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
)

const (
	// noZMQ is Core's way to give an option no value.
	noZMQ = "0"

	minPoll, maxPoll = 10 * time.Millisecond, time.Minute
)

// Options are the flags.
type Options struct {
	RPC      string        `name:"core-rpc" placeholder:"URL" help:"Follow the Bitcoin Core at http://[USER:PASSWORD@]HOST:PORT, and run no node."`
	Cookie   string        `name:"core-cookie" type:"path" placeholder:"FILE" help:"Core's .cookie file."`
	User     string        `name:"core-user" placeholder:"USER" help:"Core's RPC user, in place of the cookie."`
	Password string        `name:"core-password" placeholder:"SECRET" help:"That user's password."`
	ZMQ      string        `name:"core-zmq" placeholder:"ADDRESS" help:"Core's -zmqpubsequence, as tcp://HOST:PORT or unix:PATH; 0 only polls (default: what Core reports)."`
	Poll     time.Duration `name:"core-poll" default:"1s" placeholder:"DURATION" help:"How often Core is asked for what ZMQ has not told (default: ${default})."`
}

// Check says what is wrong with the options, whether or not they turn the mode on.
func (o *Options) Check() error {
	switch {
	case o.RPC == "" && o.Cookie+o.User+o.Password+o.ZMQ != "":
		return errors.New("--core-cookie, --core-user, --core-password and --core-zmq need --core-rpc")
	case o.RPC == "":
		return nil
	case o.Poll < minPoll || o.Poll > maxPoll:
		return fmt.Errorf("--core-poll must be from %s to %s", minPoll, maxPoll)
	}
	if o.ZMQ != "" && o.ZMQ != noZMQ {
		if _, err := zmq.ParseRemote(o.ZMQ, ""); err != nil {
			return fmt.Errorf("--core-zmq: %w", err)
		}
	}
	_, err := o.client()
	return err
}

func (o *Options) client() (corerpc.Config, error) {
	u, err := corerpc.ParseURL(o.RPC)
	if err != nil {
		return corerpc.Config{}, fmt.Errorf("--core-rpc: %w", err)
	}
	c := corerpc.Config{URL: u, CookiePath: o.Cookie, User: o.User, Password: o.Password}
	if u.User != nil {
		password, given := u.User.Password()
		if o.Cookie+o.User != "" || given && o.Password != "" {
			return c, errors.New("--core-rpc must not hold a user or a password beside --core-cookie, --core-user or --core-password")
		}
		c.User, c.Password, u.User = u.User.Username(), cmp.Or(password, o.Password), nil
	}
	switch {
	case (c.User == "") != (c.Password == ""):
		return c, errors.New("--core-user and --core-password go together, as do a user and a password in --core-rpc")
	case (c.CookiePath == "") == (c.User == ""):
		return c, errors.New("--core-rpc needs either --core-cookie, or --core-user and --core-password")
	}
	return c, nil
}
