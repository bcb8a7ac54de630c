// Package satcastv1 has the generated JSON routes of satcast.v1, and the document that describes them.
// The generator gives it the name of the messages' package.
package satcastv1

import _ "embed"

// OpenAPI is the document, in JSON.
//
//go:embed api.swagger.json
var OpenAPI string
