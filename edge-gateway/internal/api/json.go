package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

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
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved), // it then splits paths as net/http does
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
	return mux, nil
}

func (a *API) serveJSON(w http.ResponseWriter, r *http.Request, route route, gateway http.Handler) {
	// Errors from deadlines are those of a closed connection, which reads and writes report.
	conn := http.NewResponseController(w)
	if r.ContentLength != 0 { // net/http reads on in the body of a request that is refused
		_ = conn.SetReadDeadline(time.Now().Add(bodyTimeout))
	}
	token := cmp.Or(stream.Bearer(r.Header.Get("Authorization")), r.URL.Query().Get(tokenParameter))
	call, err := a.Admit(r.Context(), route.Method, token, limit.LocalAddr(r))
	if err != nil {
		Refuse(w, err)
		return
	}
	x := &exchange{call: call, header: http.Header{}}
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
	call   *Call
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
	target, size := *r.URL, r.ContentLength
	var err error
	if target.RawQuery, err = route.checkQuery(r.URL.RawQuery); err != nil {
		return nil, err
	}
	switch {
	case size != 0 && !route.hasBody:
		return nil, invalid("this call takes no body")
	case size < 0:
		size = route.RequestBytes
	}
	if err := x.call.Expect(size); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, size))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, x.call.tooLarge()
	} else if err != nil {
		return nil, cmp.Or(context.Cause(x.call.Context()), invalid("the body did not arrive whole within %s", bodyTimeout))
	}
	inner := &http.Request{Method: r.Method, URL: &target, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
	return inner.WithContext(x.call.Context()), nil
}

// inProcess is the generated handlers' connection. It invokes the call that was admitted.
type inProcess struct{}

func (inProcess) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	call := callOf(ctx)
	if !strings.HasSuffix(method, "/"+call.method.Name) {
		return status.Error(codes.NotFound, "there is no such path") // the two routers disagree
	}
	result, err := call.Invoke(func(m proto.Message) error { proto.Merge(m, request.(proto.Message)); return nil })
	if err == nil {
		proto.Merge(reply.(proto.Message), result)
	}
	return err
}

func (inProcess) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "no method is a stream")
}
