package httpserver

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	// pageJS is built from sdk/typescript/page, and committed so that building satcast needs only Go.
	//
	//go:embed page/page.js
	pageJS string
)

// pageHandler serves the live page. It is one document, so a proxy has one path to route, under any
// prefix. It tells nothing of the gateway, and so needs no token: its streams do.
func pageHandler() http.HandlerFunc {
	style, styleSource := inline(pageCSS)
	script, scriptSource := inline(pageJS)
	document := strings.NewReplacer("{{style}}", style, "{{script}}", script).Replace(pageHTML)
	// Trusted types make the browser refuse any string as markup, so that text stays text.
	policy := "default-src 'none'; script-src " + scriptSource + "; style-src " + styleSource + "; connect-src 'self'; img-src data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = io.WriteString(w, document) // it fails only if the client has left
	}
}

// inline returns a style or script as a browser reads it, even from a checkout with CRLF, and the
// source by which a Content-Security-Policy allows it.
func inline(file string) (text, source string) {
	text = strings.ReplaceAll(file, "\r\n", "\n")
	sum := sha256.Sum256([]byte(text))
	return text, "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
