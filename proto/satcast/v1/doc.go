// Package satcastv1 is the generated code for satcast.v1, the request API.
package satcastv1
