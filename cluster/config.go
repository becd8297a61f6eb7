package cluster

import (
	"cmp"
	"crypto/tls"
	"net"
	"strconv"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
)

// Config describes one node. It needs Listen, and one of Secret and TLS.
type Config struct {
	// Listen is the host and port on which the node takes other nodes'
	// connections, such as "10.0.0.5:7400". Port 0 picks a free one.
	Listen string
	// Advertise is the address at which the other nodes reach this one: a host and
	// port, or a host alone for Listen's port. The default is the address listened
	// on, so it must be set when Listen names every interface.
	Advertise string
	// Secret is the same on every node: 32 random characters or more, such as the
	// output of `openssl rand -hex 32`. White space around it is ignored. The
	// nodes' certificates are derived from it.
	Secret string
	// TLS holds this node's certificate, and in RootCAs the authority that signs
	// every node's; [LoadTLS] reads them from files. The certificate must be valid
	// for the advertised host, or for ServerName if that is set, as both server
	// and client. Whoever has one from that authority can act for any tenant.
	TLS *tls.Config
}

// addresses is a Config's, checked.
type addresses struct {
	host      string // as it stands in an address, so IPv6 has its brackets
	port      int
	advertise string // empty for the address listened on
}

func (c Config) addresses() (addresses, error) {
	host, port, ok := splitAddress(c.Listen)
	if !ok {
		return addresses{}, invalid("the address to listen on is %q; want a host and port, such as 10.0.0.5:7400", c.Listen)
	}
	checked := addresses{host: strings.TrimSuffix(net.JoinHostPort(host, ""), ":"), port: port}
	if c.Advertise == "" {
		if everyInterface(host) {
			return addresses{}, invalid("%q listens on every interface, so set the address to advertise to the other nodes", c.Listen)
		}
		return checked, nil
	}
	host, port, ok = splitAddress(c.Advertise)
	if !ok {
		host = strings.Trim(c.Advertise, "[]")
	}
	port = cmp.Or(port, checked.port)
	if everyInterface(host) || port == 0 || net.ParseIP(host) == nil && strings.ContainsAny(host, ":/ ") {
		return addresses{}, invalid("the address to advertise is %q; want a host and port that the other nodes can reach, such as 10.0.0.5:7400", c.Advertise)
	}
	checked.advertise = net.JoinHostPort(host, strconv.Itoa(port))
	return checked, nil
}

func splitAddress(address string) (host string, port int, ok bool) {
	host, digits, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(digits, 10, 16)
	return host, int(number), err == nil
}

func everyInterface(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func invalid(format string, args ...any) error {
	return messages.Errorf(messages.CodeInvalidRequest, "cluster: "+format, args...)
}
