package httpserver

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	errNotOrigin     = errors.New("it must be *, scheme://host[:port] or scheme://*.domain[:port], with nothing after it")
	errForeignOrigin = errors.New("this origin is not allowed: see the gateway's --allow-origin")
	hostPattern      = regexp.MustCompile(`^(\*\.)?[a-z0-9_-][a-z0-9_.-]*$`)
	defaultPorts     = map[string]uint64{"http": 80, "ws": 80, "https": 443, "wss": 443}
)

// origin is a web origin in the one form that RFC 6454 compares. In --allow-origin, its host may start with "*.".
type origin struct {
	scheme, host string
	port         uint64
}

// CheckOrigin says why a value of Config.Origins could match no page. It does not repeat the value.
func CheckOrigin(text string) (err error) {
	if strings.TrimSpace(text) != "*" {
		_, err = parseOrigin(text)
	}
	return err
}

func parseOrigin(text string) (origin, error) {
	text = strings.TrimSuffix(strings.TrimSpace(text), "/") // as an address bar has it
	u, err := url.Parse(text)
	if err != nil || text[len(u.Scheme):] != "://"+u.Host {
		return origin{}, errNotOrigin
	}
	o := origin{u.Scheme, strings.ToLower(u.Hostname()), defaultPorts[u.Scheme]}
	if u.Port() != "" {
		if o.port, err = strconv.ParseUint(u.Port(), 10, 16); err != nil {
			return origin{}, errNotOrigin
		}
	}
	if ip, err := netip.ParseAddr(o.host); err == nil {
		o.host = ip.String()
	} else if strings.ContainsFunc(o.host, func(r rune) bool { return r > '~' }) {
		return origin{}, errors.New("its host must be ASCII, in the xn-- form that browsers send")
	} else if !hostPattern.MatchString(o.host) {
		return origin{}, errNotOrigin
	}
	return o, nil
}

// covers lets a wildcard stand for subdomains at any depth, and not for the domain itself.
func (o origin) covers(page origin) bool {
	domain, wild := strings.CutPrefix(o.host, "*")
	return o.scheme == page.scheme && o.port == page.port && (o.host == page.host || wild && strings.HasSuffix(page.host, domain))
}

// originAllowed reports whether a page may connect to the gateway, which the request knows as host.
func originAllowed(allowed []string, header, host string) bool {
	page, err := parseOrigin(header)
	// Behind a proxy the gateway's own scheme is not known, so it is taken to be the page's.
	return slices.ContainsFunc(append([]string{page.scheme + "://" + host}, allowed...), func(text string) bool {
		o, bad := parseOrigin(text)
		return strings.TrimSpace(text) == "*" || err == nil && bad == nil && o.covers(page)
	})
}

// allowOrigin keeps the pages of other sites from using a visitor's access to the gateway.
func (s *server) allowOrigin(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Origin")
		if header := r.Header.Get("Origin"); header != "" {
			if !originAllowed(s.cfg.Origins, header, r.Host) {
				turnAway(w, r, errForeignOrigin, http.StatusForbidden)
				return
			}
			w.Header().Set("Access-Control-Allow-Origin", header)
		}
		next(w, r)
	}
}
