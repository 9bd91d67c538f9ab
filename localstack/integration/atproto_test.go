package integration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cairn/cairn/localstack/atprototest"
	"github.com/cairn/cairn/shared/api"
)

// One record is written by the function that takes the command, and the other
// by the one that takes its parent's callback.
func TestRecordsAreWrittenAndRemoved(t *testing.T) {
	s := newScene(t)
	s.needLoopback()
	s.provide(obey)
	const posts = "example.blog.post"
	account := atprototest.Open(t, atprototest.Start(t).URL, atprototest.Handle, atprototest.Password)
	s.apply(fmt.Sprintf(`{kind: Provider, name: NAME-blog, driver: atproto, service: %q, identifier: %s, passwordFrom: %q, collections: [%s]}`,
		account.URL, account.Handle, s.secret(account.Password), posts))

	requirePhase(t, api.PhaseReady, s.apply(`
name: NAME
resources:
  - {name: first, type: atproto, provider: NAME-blog, spec: {collection: example.blog.post, rkey: first, record: {text: hello}}}
  - {name: a, type: NAME, dependsOn: [first]}
  - {name: second, type: atproto, provider: NAME-blog, spec: {collection: example.blog.post, rkey: second, record: {text: "${a.id}"}}}`))
	assert.Equal(t, "hello", account.Get(posts, "first")["text"])
	assert.Equal(t, "a-id", account.Get(posts, "second")["text"])

	requirePhase(t, api.PhaseDeleted, s.delete())
	assert.Nil(t, account.Get(posts, "first"))
	assert.Nil(t, account.Get(posts, "second"))
}
