package zmq

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// endpoint is an address as libzmq writes it: tcp://HOST:PORT or ipc://PATH.
type endpoint string

const (
	tcpScheme = "tcp://"
	ipcScheme = "ipc://"
)

var errAddressForm = errors.New("the address must be tcp://HOST:PORT, unix:PATH or ipc://PATH")

// newEndpoint rewrites unix:PATH, as Core does.
func newEndpoint(address string) endpoint {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return endpoint(ipcScheme + path)
	}
	return endpoint(address)
}

// resolve returns the endpoint as net.Listen takes it.
func (e endpoint) resolve() (network, address string, _ error) {
	if hostPort, ok := strings.CutPrefix(string(e), tcpScheme); ok {
		return resolveTCP(hostPort)
	}
	if path, ok := strings.CutPrefix(string(e), ipcScheme); ok && path != "" {
		return "unix", path, nil
	}
	return "", "", errAddressForm
}

func (e endpoint) listen() (net.Listener, error) {
	switch network, address, err := e.resolve(); {
	case err != nil:
		return nil, err
	case network == "unix":
		return listenUnix(address)
	default:
		return net.Listen(network, address)
	}
}

// boundAt returns the endpoint with the port that the system chose in place of 0.
func (e endpoint) boundAt(addr net.Addr) endpoint {
	if tcp, ok := addr.(*net.TCPAddr); ok && strings.HasSuffix(string(e), ":0") {
		return e[:len(e)-1] + endpoint(strconv.Itoa(tcp.Port))
	}
	return e
}

func resolveTCP(hostPort string) (network, address string, _ error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return "", "", err
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", "", errors.New("the port must be a number from 0 to 65535")
	}
	if host, err = resolveHost(host); err != nil {
		return "", "", err
	}
	// Plain "tcp" would open 0.0.0.0 to IPv6 as well, which Core does not.
	network = "tcp4"
	if strings.Contains(host, ":") {
		network = "tcp"
	}
	return network, net.JoinHostPort(host, port), nil
}

// resolveHost reads the two forms that only libzmq has: the wildcard, and an interface's name.
func resolveHost(host string) (string, error) {
	switch host {
	case "":
		return "", errors.New("the host is missing; * means every interface")
	case "*":
		return net.IPv4zero.String(), nil
	}
	device, _ := net.InterfaceByName(host) // any other host is for the listener to judge
	if device == nil {
		return host, nil
	}
	addrs, err := device.Addrs()
	if err != nil {
		return "", err
	}
	for _, addr := range addrs {
		if subnet, ok := addr.(*net.IPNet); ok && subnet.IP.To4() != nil {
			return subnet.IP.String(), nil
		}
	}
	return "", fmt.Errorf("interface %s has no IPv4 address", host)
}

// listenUnix replaces a socket that a crash left behind, but never a live one or another file.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // if it stays, listening fails
		}
	}
	return net.Listen("unix", path)
}

// exposed says whether other machines could reach a listener.
func exposed(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && !tcp.IP.IsLoopback()
}
