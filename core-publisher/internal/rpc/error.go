package rpc

import (
	"fmt"
	"net/http"
)

// Code is one of Bitcoin Core's error codes.
type Code int

// The codes that satcast gives.
const (
	CodeMisc             Code = -1
	CodeType             Code = -3
	CodeAddressOrKey     Code = -5 // also an unknown block or transaction
	CodeInvalidParameter Code = -8
	CodeDeserialization  Code = -22
	CodeVerify           Code = -25
	CodeRejected         Code = -26
	CodeAlreadyConfirmed Code = -27
	CodeInvalidRequest   Code = -32600
	CodeMethodNotFound   Code = -32601
	CodeParse            Code = -32700
)

// Error is a refusal as the caller sees it. Any other error from a method gets CodeMisc.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// status is the HTTP status of a JSON-RPC 1.0 request that fails alone.
func (e *Error) status() int {
	switch e.Code {
	case CodeInvalidRequest:
		return http.StatusBadRequest
	case CodeMethodNotFound:
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
