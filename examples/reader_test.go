package examples_test

import (
	"io"
	"log"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/docs/docstest"
	"github.com/cairn/cairn/localstack/servertest"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func TestMain(m *testing.M) {
	if err := docstest.Main(m); err != nil {
		log.Fatal(err)
	}
}

// reader follows one example's README beside a `cairn dev` of its own.
type reader struct {
	*docstest.Shell
	t      *testing.T
	readme docstest.Page
	aws    aws.Config
	cairn  *client.Client
}

func newReader(t *testing.T, example string, devFlags ...string) *reader {
	t.Helper()
	r := &reader{
		Shell: docstest.NewShell(t, docstest.Dev(t, devFlags...)),
		t:     t, readme: docstest.Read(t, "examples/"+example+"/README.md"),
	}
	r.aws = (&servertest.AWS{URL: r.Getenv("AWS_ENDPOINT_URL")}).Config()
	var err error
	r.cairn, err = client.New(client.Config{Stack: api.DefaultStack, AWS: r.aws})
	require.NoError(t, err)
	return r
}

func (r *reader) follow(headings ...string) {
	r.t.Helper()
	r.Follow(r.readme, headings...)
}

// output returns a run's output that is a string.
func (r *reader) output(run, name string) string {
	r.t.Helper()
	status, err := r.cairn.Get(r.t.Context(), run)
	require.NoError(r.t, err)
	text, ok := status.Outputs[name].(string)
	require.True(r.t, ok, "%s has the outputs %v", run, status.Outputs)
	return text
}

// await returns a run, which need not exist yet, once it is in a phase.
func (r *reader) await(run string, phase api.Phase) (status api.RunStatus) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		var err error
		status, err = r.cairn.Get(r.t.Context(), run)
		require.NoError(t, err)
		assert.Equal(t, phase, status.Phase)
	}, docstest.Patience, docstest.Poll)
	return status
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return string(body)
}
