package servertest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed pds.mjs
var pdsScript []byte

// PDS is a running AT Protocol personal data server.
type PDS struct {
	URL string
	// AdminPassword goes with the user name "admin" in basic authentication.
	AdminPassword string
	// JWTSecret signs session tokens (HS256), so a test can make one that has expired.
	JWTSecret string
}

// Account is a repository on a PDS.
type Account struct{ Handle, DID, Password string }

// ATProto starts the reference server, with a PLC directory of its own.
func ATProto(tb testing.TB) *PDS {
	tb.Helper()
	dir, address := tb.TempDir(), freeAddress(tb)
	pds := &PDS{URL: "http://" + address, AdminPassword: rand.Text(), JWTSecret: rand.Text()}
	rotationKey := sha256.Sum256([]byte(rand.Text()))
	env := []string{
		"APP_DIR=" + filepath.Join(toolSet(tb, "pds"), "app"),
		"PDS_HOSTNAME=localhost",
		"PDS_PORT=" + portOf(address),
		"PDS_DEV_MODE=true",
		"PDS_INVITE_REQUIRED=false",
		// Left unset, this is the public directory.
		"PDS_DID_PLC_URL=http://" + freeAddress(tb),
		"PDS_DATA_DIRECTORY=" + dir,
		"PDS_BLOBSTORE_DISK_LOCATION=" + filepath.Join(dir, "blobs"),
		"PDS_JWT_SECRET=" + pds.JWTSecret,
		"PDS_ADMIN_PASSWORD=" + pds.AdminPassword,
		"PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX=" + hex.EncodeToString(rotationKey[:]),
	}
	start(tb, env, Tool(tb, "pds", "node"), writeFile(tb, dir, "pds.mjs", pdsScript)).await(tb, listening(address))
	return pds
}

// CreateAccount makes the account name.test. A name has 3 to 18 characters,
// and the server reserves common words such as "blog".
func (p *PDS) CreateAccount(tb testing.TB, name string) Account {
	tb.Helper()
	account := Account{Handle: name + ".test", Password: rand.Text()}
	body, err := json.Marshal(map[string]string{
		"handle": account.Handle, "email": name + "@cairn.test", "password": account.Password,
	})
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(post(tb, p.URL+"/xrpc/com.atproto.server.createAccount", body), &account))
	return account
}

// post sends JSON and returns the body of the answer, which must be 200.
func post(tb testing.TB, url string, body []byte) []byte {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), http.MethodPost, url, bytes.NewReader(body))
	require.NoError(tb, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(tb, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(tb, err)
	require.Equal(tb, http.StatusOK, resp.StatusCode, "POST %s: %s", url, answer)
	return answer
}
