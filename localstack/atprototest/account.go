package atprototest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
)

// Account is a repository on any server, as someone other than Cairn uses it.
type Account struct {
	// URL leads to the server through a proxy that sees, and can disturb, Cairn's calls.
	URL, Handle, Password, DID string

	tb            testing.TB
	server, token string

	mu    sync.Mutex
	calls []string
	hooks map[string][]Hook
}

// Hook meets one call before the server does. It reports whether it has answered.
type Hook func(w http.ResponseWriter, r *http.Request) (answered bool)

// Open signs in to a server on loopback.
func Open(tb testing.TB, server, handle, password string) *Account {
	tb.Helper()
	a := &Account{Handle: handle, Password: password, tb: tb, server: server, hooks: map[string][]Hook{}}
	session := a.Call("com.atproto.server.createSession", api.Object{"identifier": handle, "password": password})
	a.DID, _ = session["did"].(string)
	a.token, _ = session["accessJwt"].(string)

	target, err := url.Parse(server)
	require.NoError(tb, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hook := a.note(r.URL.Path[strings.LastIndex(r.URL.Path, ".")+1:]); hook == nil || !hook(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(proxy.Close)
	a.URL = proxy.URL
	return a
}

func (a *Account) note(method string) (hook Hook) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, method)
	if hooks := a.hooks[method]; len(hooks) > 0 {
		hook, a.hooks[method] = hooks[0], hooks[1:]
	}
	return hook
}

// Before gives each of the next calls of a method, such as putRecord, to one hook.
func (a *Account) Before(method string, hooks ...Hook) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hooks[method] = append(a.hooks[method], hooks...)
}

// Calls returns the methods that were called through URL since it was last asked.
func (a *Account) Calls() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	calls := slices.Clone(a.calls)
	a.calls = nil
	return calls
}

// Get returns a record, or nil if there is none.
func (a *Account) Get(collection, rkey string) api.Object {
	query := url.Values{"repo": {a.DID}, "collection": {collection}, "rkey": {rkey}}
	out := a.do(http.MethodGet, "com.atproto.repo.getRecord?"+query.Encode(), nil)
	record, found := out["value"].(map[string]any)
	require.True(a.tb, found || out["error"] == "RecordNotFound", "getRecord: %v", out)
	return record
}

// Put writes a record, adding its $type, and returns its CID.
func (a *Account) Put(collection, rkey string, record api.Object) string {
	record = record.Merge(api.Object{"$type": collection})
	out := a.Call("com.atproto.repo.putRecord", api.Object{"repo": a.DID, "collection": collection, "rkey": rkey, "record": record})
	cid, _ := out["cid"].(string)
	return cid
}

// Delete removes a record.
func (a *Account) Delete(collection, rkey string) {
	a.Call("com.atproto.repo.deleteRecord", api.Object{"repo": a.DID, "collection": collection, "rkey": rkey})
}

// Call calls a procedure, which must succeed.
func (a *Account) Call(method string, input api.Object) api.Object {
	body, err := api.Marshal(input)
	require.NoError(a.tb, err)
	out := a.do(http.MethodPost, method, body)
	require.Nil(a.tb, out["error"], "%s: %v", method, out)
	return out
}

func (a *Account) do(verb, path string, body []byte) (out api.Object) {
	req, err := http.NewRequestWithContext(a.tb.Context(), verb, a.server+"/xrpc/"+path, bytes.NewReader(body))
	require.NoError(a.tb, err)
	req.Header.Set("Content-Type", "application/json")
	if a.token != "" {
		req.Header.Set("Authorization", "Bearer "+a.token)
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(a.tb, err)
	reply, err := io.ReadAll(resp.Body)
	require.NoError(a.tb, err)
	require.NoError(a.tb, resp.Body.Close())
	if len(reply) > 0 {
		require.NoError(a.tb, json.Unmarshal(reply, &out), "%s: %s", path, reply)
	}
	return out
}
