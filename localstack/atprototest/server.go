// Package atprototest holds a small AT Protocol server in memory.
//
// It answers the calls that the driver makes as the reference server does, and
// one suite holds both to that. It never reaches a binary.
package atprototest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/cairn/cairn/shared/api"
)

// The server's one account.
const (
	Handle   = "writer.test"
	DID      = "did:plc:aaaaaaaaaaaaaaaaaaaaaaaa"
	Password = "password-canary"
)

// Server is a personal data server with one repository.
type Server struct {
	URL string

	mu      sync.Mutex
	records map[string]api.Object
	// tokens maps each token to its kind: access, refresh or expired.
	tokens map[string]string
	// unavailable is the error that explains why the repository cannot be read.
	unavailable string
}

// Start returns a server that runs until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{records: map[string]api.Object{}, tokens: map[string]string{}}
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Expire makes a token expire.
func (s *Server) Expire(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens[token] = "expired"
}

type input struct {
	Identifier, Password   string
	Repo, Collection, RKey string
	Record                 api.Object
	SwapRecord             json.RawMessage
}

// failure is the name of an XRPC error.
type failure string

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := r.URL.Query()
	in := input{Repo: q.Get("repo"), Collection: q.Get("collection"), RKey: q.Get("rkey")}
	_ = json.NewDecoder(r.Body).Decode(&in) // queries have no body
	method := r.URL.Path[strings.LastIndex(r.URL.Path, ".")+1:]
	out, failed := s.answer(method, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), in)
	w.Header().Set("Content-Type", "application/json")
	if failed != "" {
		status := http.StatusBadRequest
		if strings.HasPrefix(string(failed), "Auth") {
			status = http.StatusUnauthorized
		}
		w.WriteHeader(status)
		out = api.Object{"error": string(failed)}
	}
	_ = json.NewEncoder(w).Encode(out) // the caller may have gone
}

func (s *Server) answer(method, token string, in input) (api.Object, failure) {
	path := in.Collection + "/" + in.RKey
	switch method {
	case "createSession":
		if in.Identifier != Handle || in.Password != Password || s.unavailable == "RepoNotFound" {
			return nil, "AuthenticationRequired"
		}
		return s.session(), ""
	case "refreshSession":
		if s.tokens[token] != "refresh" {
			return nil, "ExpiredToken"
		}
		return s.session(), ""
	case "deactivateAccount":
		s.unavailable = "RepoDeactivated"
		return nil, ""
	case "deleteAccount":
		s.unavailable = "RepoNotFound"
		return nil, ""
	case "describeRepo":
		return nil, failure(s.unavailable)
	case "getRecord":
		if in.Repo != DID || s.unavailable != "" {
			return nil, "InvalidRequest"
		}
		if s.records[path] == nil {
			return nil, "RecordNotFound"
		}
		return api.Object{"cid": cid(s.records[path]), "value": s.records[path]}, ""
	}
	switch s.tokens[token] {
	case "access":
		return s.write(path, in)
	case "expired":
		return nil, "ExpiredToken"
	default:
		return nil, "AuthMissing"
	}
}

func (s *Server) session() api.Object {
	access, refresh := rand.Text(), rand.Text()
	s.tokens[access], s.tokens[refresh] = "access", "refresh"
	return api.Object{"did": DID, "accessJwt": access, "refreshJwt": refresh}
}

// write puts a record, or deletes one if the input has none.
func (s *Server) write(path string, in input) (api.Object, failure) {
	have, want := cid(s.records[path]), cid(in.Record)
	switch {
	case in.Repo != DID, in.Record != nil && in.Record["$type"] != in.Collection:
		return nil, "InvalidRequest"
	case have != want && in.SwapRecord != nil && strings.Trim(string(in.SwapRecord), `"`) != have:
		return nil, "InvalidSwap"
	}
	s.records[path] = in.Record
	return api.Object{"cid": want}, ""
}

// cid names a content, and no record as a swapRecord does.
func cid(record api.Object) string {
	if record == nil {
		return "null"
	}
	data, _ := api.Marshal(record) // it was decoded from JSON
	sum := sha256.Sum256(data)
	return "bafy" + hex.EncodeToString(sum[:16])
}
