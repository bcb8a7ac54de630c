package ledger

import (
	"encoding/base64"
	"encoding/json"
)

// Page asks for a part of a list.
type Page struct {
	// Token is the Next of the page before, or empty for the first.
	Token string
	Limit int // at least 1
}

// Listed is a part of a list.
type Listed[T any] struct {
	Rows []T
	// AsOf is the last event that the rows take account of.
	AsOf Place
	// Next is empty on the last page.
	Next string
}

var errPage = refuse(ErrInvalid, "page must be the next_page of this list")

// decode leaves the mark alone for a first page. A mark only narrows a query of the caller's own ledger, so it needs no signature.
func (p Page) decode(mark any) error {
	if p.Token == "" {
		return nil
	}
	text, err := base64.RawURLEncoding.DecodeString(p.Token)
	if err != nil || json.Unmarshal(text, mark) != nil || encodeMark(mark) != p.Token { // as another list's would not be
		return errPage
	}
	return nil
}

func encodeMark(mark any) string {
	text, _ := json.Marshal(mark) // numbers and strings cannot fail
	return base64.RawURLEncoding.EncodeToString(text)
}

// cut is for rows that were read with a limit of one more than the page's.
func (l *Listed[T]) cut(page Page, mark func(last T) any) {
	if len(l.Rows) > page.Limit {
		l.Rows = l.Rows[:page.Limit]
		l.Next = encodeMark(mark(l.Rows[page.Limit-1]))
	}
}
