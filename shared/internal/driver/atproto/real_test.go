//go:build real

package atproto_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/localstack/atprototest"
	"github.com/cairn/cairn/localstack/servertest"
	"github.com/cairn/cairn/shared/api"
)

func TestOnTheReferenceServer(t *testing.T) {
	pds := servertest.ATProto(t)
	accounts := 0
	for name, scenario := range scenarios {
		accounts++
		t.Run(name, func(t *testing.T) { scenario(newRig(t, reference(t, pds, fmt.Sprint("writer", accounts)))) })
	}
	for name, story := range stories {
		accounts++
		t.Run(name, func(t *testing.T) { story(newStack(t, reference(t, pds, fmt.Sprint("writer", accounts)))) })
	}
}

func reference(t *testing.T, pds *servertest.PDS, name string) server {
	account := pds.CreateAccount(t, name)
	return server{
		Account: atprototest.Open(t, pds.URL, account.Handle, account.Password),
		expire: func(_ http.ResponseWriter, r *http.Request) bool {
			r.Header.Set("Authorization", "Bearer "+aged(t, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), pds.JWTSecret))
			return false
		},
		destroy: func() {
			body := strings.NewReader(`{"did":"` + account.DID + `"}`)
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, pds.URL+"/xrpc/com.atproto.admin.deleteAccount", body)
			require.NoError(t, err)
			req.Header.Set("Content-Type", "application/json")
			req.SetBasicAuth("admin", pds.AdminPassword)
			resp, err := http.DefaultClient.Do(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Equal(t, http.StatusOK, resp.StatusCode)
		},
	}
}

// aged returns a token as the test's server would have issued it long ago.
func aged(t *testing.T, token, secret string) string {
	encoding, parts := base64.RawURLEncoding, strings.Split(token, ".")
	var claims api.Object
	payload, err := encoding.DecodeString(parts[1])
	assert.NoError(t, err)
	assert.NoError(t, json.Unmarshal(payload, &claims))
	payload, err = api.Marshal(claims.Merge(api.Object{"iat": 1, "exp": 2}))
	assert.NoError(t, err)
	signed := parts[0] + "." + encoding.EncodeToString(payload)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signed))
	return signed + "." + encoding.EncodeToString(mac.Sum(nil))
}
