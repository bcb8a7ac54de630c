package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// tokenParameter may hold the token, as it may for a stream.
const tokenParameter = "access_token"

// route is what one HTTP method means on one path.
type route struct {
	*Method
	parameters []string // of the query
	wildcards  []string // of the path
	// path has a placeholder for each wildcard.
	path    string
	hasBody bool
}

// readRoutes returns the routes by path and HTTP method. They come from the OpenAPI document, because
// grpc-gateway tells which method a request is for only after it has read the body.
func readRoutes(document string, methods map[string][]*Method) (map[string]map[string]route, error) {
	var doc struct {
		Paths map[string]map[string]struct {
			OperationID string
			Parameters  []struct{ Name, In string }
		}
	}
	if err := json.Unmarshal([]byte(document), &doc); err != nil {
		return nil, err
	}
	operations := map[string]*Method{}
	for service, list := range methods {
		for _, m := range list {
			operations[service[strings.LastIndex(service, ".")+1:]+"_"+m.Name] = m
		}
	}
	routes := map[string]map[string]route{}
	for path, verbs := range doc.Paths {
		routes[path] = map[string]route{}
		for verb, operation := range verbs {
			r := route{Method: operations[operation.OperationID], path: path}
			if r.Method == nil {
				return nil, fmt.Errorf("no service has %s", operation.OperationID)
			}
			for _, p := range operation.Parameters {
				switch p.In {
				case "body":
					r.hasBody = true
				case "query":
					r.parameters = append(r.parameters, p.Name)
				case "path":
					r.wildcards, r.path = append(r.wildcards, p.Name), strings.Replace(r.path, "{"+p.Name+"}", "-", 1)
				}
			}
			routes[path][strings.ToUpper(verb)] = r
		}
	}
	return routes, nil
}

// checkQuery refuses what grpc-gateway would ignore, and returns the query without the token. Its errors quote no value.
func (r route) checkQuery(raw string) (string, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return "", invalid("the query is not URL-encoded")
	}
	query.Del(tokenParameter)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case r.hasBody && len(r.parameters) == 0:
			return "", invalid("this call takes no parameters in its URL: give them as keys of the JSON body")
		case !slices.Contains(r.parameters, name):
			return "", invalid("%s", unknown("parameter", name, r.parameters))
		case len(query[name]) > 1:
			return "", invalid("%s is given twice", name)
		}
	}
	return query.Encode(), nil
}
