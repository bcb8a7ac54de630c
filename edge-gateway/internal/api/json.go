package api

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/limit"
	routes "github.com/satcast/satcast/proto/routes"
)

const (
	// bodyTimeout is how long a client may take to send a body.
	bodyTimeout = 30 * time.Second
	// farewellTimeout is how long it gets to read once its call has ended.
	farewellTimeout = time.Second
)

// Handler serves the JSON form: all paths under /v1/, and /openapi.json. The caller must check origins.
func (a *API) Handler() (http.Handler, error) {
	gateway := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, codec{}),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
			w.(*exchange).err = err
		}),
	)
	for _, s := range a.services {
		if err := s.route(gateway, inProcess{}); err != nil {
			return nil, err
		}
	}
	paths, err := readRoutes(routes.OpenAPI, a.methods)
	if err != nil {
		return nil, err
	}
	mux, document := http.NewServeMux(), []byte(routes.OpenAPI)
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, document) })
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		Refuse(w, status.Errorf(codes.NotFound, "there is no such path, only %s", strings.Join(slices.Sorted(maps.Keys(paths)), ", ")))
	})
	for path, verbs := range paths {
		allowed := strings.Join(slices.Sorted(maps.Keys(verbs)), ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if route, ok := verbs[r.Method]; ok {
				a.serveJSON(w, r, route, gateway)
				return
			}
			w.Header().Set("Allow", allowed)
			writeStatus(w, http.StatusMethodNotAllowed, status.Newf(codes.Unimplemented, "%s takes only %s", path, allowed))
		})
	}
	return stillEscaped(mux), nil
}

// stillEscaped leaves a path's wildcards to be unescaped after routing. net/http would match none to a lone %2F.
func stillEscaped(mux http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		escaped, target := *r, *r.URL
		target.Path, target.RawPath = cmp.Or(r.URL.RawPath, r.URL.EscapedPath()), ""
		escaped.URL = &target
		mux.ServeHTTP(w, &escaped)
	}
}

func (a *API) serveJSON(w http.ResponseWriter, r *http.Request, route route, gateway http.Handler) {
	// Errors from deadlines are those of a closed connection, which reads and writes report.
	conn := http.NewResponseController(w)
	if r.ContentLength != 0 { // net/http reads on in the body of a request that is refused
		_ = conn.SetReadDeadline(time.Now().Add(bodyTimeout))
	}
	if route.sse != nil && wantsSSE(r) {
		route.Method = route.sse
	}
	token := cmp.Or(stream.Bearer(r.Header.Get("Authorization")), r.URL.Query().Get(tokenParameter))
	call, err := a.Admit(r.Context(), route.Method, token, limit.LocalAddr(r), r.RemoteAddr)
	if err != nil {
		Refuse(w, err)
		return
	}
	x := &exchange{call: call, header: http.Header{}, path: map[string]string{}}
	defer func() { call.Close(x.err) }()

	interrupted := make(chan struct{})
	unhook := context.AfterFunc(call.Context(), func() {
		defer close(interrupted)
		_ = conn.SetReadDeadline(time.Now())
		_ = conn.SetWriteDeadline(time.Now().Add(farewellTimeout))
	})
	defer func() {
		if !unhook() {
			<-interrupted
		}
	}()

	if inner, err := x.read(r, route); err != nil {
		x.err = err
	} else if route.Streams() {
		x.serveSSE(w, r, inner)
		return
	} else {
		call.Do(int(inner.ContentLength), func() { gateway.ServeHTTP(x, inner) })
	}
	if x.err != nil {
		Refuse(w, x.err)
	} else {
		writeJSON(w, http.StatusOK, x.reply.Bytes())
	}
}

// exchange is one call's passage through grpc-gateway, which reads and writes only memory, and so may hold a processor.
type exchange struct {
	call *Call
	// path has the values of the route's wildcards. grpc-gateway is not shown them, since it unescapes some twice
	// and reads a colon as its own.
	path   map[string]string
	header http.Header
	reply  bytes.Buffer
	err    error
}

func (x *exchange) Header() http.Header         { return x.header }
func (x *exchange) WriteHeader(int)             {}
func (x *exchange) Write(b []byte) (int, error) { return x.reply.Write(b) }

// read returns the request for grpc-gateway. That has no headers, so none can change what it does: curl calls
// every body a form.
func (x *exchange) read(r *http.Request, route route) (*http.Request, error) {
	target, size := url.URL{Path: route.path}, r.ContentLength
	var err error
	for _, name := range route.wildcards {
		if x.path[name], err = url.PathUnescape(r.PathValue(name)); err != nil {
			return nil, invalid("the path is not URL-encoded")
		}
	}
	if target.RawQuery, err = route.checkQuery(r.URL.RawQuery); err != nil {
		return nil, err
	}
	rest := io.Reader(r.Body)
	switch {
	case size != 0 && !route.hasBody:
		return nil, invalid("this call takes no body")
	case size < 0: // unless it ends soon, it may be as large as any
		ahead := bufio.NewReaderSize(r.Body, callBytes)
		rest, size = ahead, route.RequestBytes
		if start, err := ahead.Peek(callBytes); errors.Is(err, io.EOF) {
			size = int64(len(start))
		}
	}
	if err := x.call.Expect(size); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(rest), size))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, x.call.tooLarge()
	} else if err != nil {
		return nil, cmp.Or(context.Cause(x.call.Context()), invalid("the body did not arrive whole within %s", bodyTimeout))
	}
	if err := x.call.CheckItems(func() int { return countObjects(body) - 1 }); err != nil {
		return nil, err
	}
	if len(body) == 0 && r.Method == http.MethodPut { // its path may say all
		body = []byte("{}")
	}
	inner := &http.Request{Method: r.Method, URL: &target, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
	return inner.WithContext(context.WithValue(x.call.Context(), exchangeKey{}, x)), nil
}

type exchangeKey struct{}

// setPath gives the request the path's wildcards, which are all text.
func (x *exchange) setPath(request proto.Message) {
	m := request.ProtoReflect()
	for name, value := range x.path {
		m.Set(m.Descriptor().Fields().ByTextName(name), protoreflect.ValueOfString(value))
	}
}

// inProcess is the generated handlers' connection. It invokes the call that was admitted.
type inProcess struct{}

func (inProcess) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	x := ctx.Value(exchangeKey{}).(*exchange)
	call := x.call
	if !strings.HasSuffix(method, "/"+call.method.Name) {
		return status.Error(codes.NotFound, "there is no such path") // the two routers disagree
	}
	result, err := call.Invoke(func(m proto.Message) error { proto.Merge(m, request.(proto.Message)); x.setPath(m); return nil })
	if err == nil {
		proto.Merge(reply.(proto.Message), result)
	}
	return err
}

func (inProcess) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "no stream has a path of its own")
}
