package zmtp

import "io"

// maxParts bounds a message that a Sub reads. Bitcoin Core's have three.
const maxParts = 8

// Sub is one connection of a SUB socket. Its owner sets the deadlines, and reconnects.
type Sub struct {
	conn io.Writer
	in   *Reader
}

// NewSub shakes hands with a publisher and subscribes to a prefix. No reply confirms that, so
// messages may be missed for a moment afterwards.
func NewSub(conn io.ReadWriter, prefix string, maxFrame uint32) (*Sub, error) {
	in, err := Handshake(conn, SUB, maxFrame)
	if err != nil {
		return nil, err
	}
	// Version 3.0's form, which later publishers read too.
	if _, err := conn.Write(NewMessage(append([]byte{1}, prefix...)).Bytes()); err != nil {
		return nil, err
	}
	return &Sub{conn, in}, nil
}

// Next returns the parts of the next message, and answers any PING before it.
func (s *Sub) Next() (parts [][]byte, _ error) {
	for len(parts) < maxParts {
		frame, err := s.in.Next()
		if err != nil {
			return nil, err
		}
		switch frame.Command {
		case "":
			if parts = append(parts, frame.Body); !frame.More {
				return parts, nil
			}
		case Ping:
			reply, err := pong(frame.Body)
			if err == nil {
				_, err = s.conn.Write(reply)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return nil, violation("a message has more than %d parts", maxParts)
}
