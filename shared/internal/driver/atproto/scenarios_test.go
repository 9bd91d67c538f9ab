package atproto_test

import (
	"path"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
)

// scenarios hold on the fake server and on the reference one. Each has an account of its own.
var scenarios = map[string]func(r *rig){
	"a record is created, kept and removed": func(r *rig) {
		created := r.expect(r.apply(post("one")), driver.Running, api.ReasonCreated)
		assert.Equal(r, api.Object{"$type": posts, "text": "one"}, r.Get(posts, "a"))
		assert.Equal(r, time.Hour, created.Again)

		r.Calls()
		assert.Equal(r, created.Outputs, r.expect(r.resync(), driver.Running, api.ReasonInSync).Outputs)
		assert.Equal(r, []string{"getRecord"}, r.Calls(), "no write, and no new session")
		cid := r.Put(posts, "a", api.Object{"text": "one"})
		assert.Equal(r, api.Object{"uri": "at://" + r.DID + "/" + posts + "/a", "cid": cid, "did": r.DID}, created.Outputs)

		r.Put(posts, "a", api.Object{"text": "drift"})
		r.expect(r.resync(), driver.Running, api.ReasonRepaired)
		assert.Equal(r, "one", r.text())
		r.Delete(posts, "a")
		r.expect(r.resync(), driver.Running, api.ReasonCreated)

		assert.NotEqual(r, cid, r.expect(r.apply(post("two")), driver.Running, api.ReasonRepaired).Outputs["cid"])
		assert.Equal(r, "two", r.text())
		r.expect(r.teardown(), driver.Deleted, "")
		assert.Nil(r, r.text())
	},
	"drift is shown, and under report only an apply repairs it": func(r *rig) {
		read := func() driver.Answer {
			request := r.request
			request.ID, request.Verb = "look", driver.Read
			return r.driver.Dispatch(r.Context(), []driver.Request{request})[0].Answer
		}
		r.request.OnDrift = api.DriftReport
		r.apply(post("one"))
		assert.Empty(r, r.expect(read(), driver.Running, "").Changes)

		r.Put(posts, "a", api.Object{"text": "drift"})
		changed := []api.ProviderChange{{Action: api.ChangeUpdate, Path: "record", Message: "was changed"}}
		assert.Equal(r, changed, read().Changes)
		assert.Equal(r, changed, r.expect(r.resync(), driver.Running, "").Changes)
		assert.Equal(r, "drift", r.text())
		r.Before("getRecord", failing(503, ""))
		r.expect(read(), driver.Pending, api.ReasonRepoNotReady)

		r.Delete(posts, "a")
		r.expect(read(), driver.Deleted, "")
		assert.Equal(r, api.ChangeCreate, r.resync().Changes[0].Action)
		assert.Nil(r, r.text())
		assert.Empty(r, r.expect(r.apply(post("one")), driver.Running, api.ReasonCreated).Changes)
		assert.Equal(r, "one", r.text())
	},
	"every kind of value is recognised after a lost answer": func(r *rig) {
		r.begin(driver.Apply, post("é <&> \U0001F600").Merge(api.Object{"record": map[string]any{
			"n": int64(1<<53 - 1), "list": []any{nil, true, map[string]any{}}, "raw": map[string]any{"$bytes": "YQ=="},
		}}))
		r.round()
		r.expect(r.lose(), driver.Running, api.ReasonCreated)
		r.expect(r.round(), driver.Running, api.ReasonInSync)
		r.expect(r.teardown(), driver.Deleted, "")
		assert.Nil(r, r.text())
	},
	"a write that was never confirmed is torn down": func(r *rig) {
		r.begin(driver.Apply, post("one"))
		r.lose()
		r.round()
		assert.Nil(r, r.text(), "nothing is written before the driver's state is stored")
		r.lose()
		require.Equal(r, "one", r.text())
		r.expect(r.teardown(), driver.Deleted, "")
		assert.Nil(r, r.text())
	},
	"without an rkey a resource keeps one of its own": func(r *rig) {
		noKey := api.Object{"rkey": nil}
		uri, _ := r.apply(post("one").Merge(noKey)).Outputs["uri"].(string)
		assert.Regexp(r, `^[2-7a-j][2-7a-z]{12}$`, path.Base(uri))
		assert.Equal(r, uri, r.apply(post("two").Merge(noKey)).Outputs["uri"])
		r.request.ResourceID, r.request.DriverState = "resource-2", nil
		assert.NotEqual(r, uri, r.expect(r.apply(post("two").Merge(noKey)), driver.Running, api.ReasonCreated).Outputs["uri"])
	},
	"an equal record that was already there is not Cairn's to delete": func(r *rig) {
		r.Put(posts, "a", api.Object{"text": "one"})
		r.expect(r.apply(post("one")), driver.Running, api.ReasonInSync)
		r.Calls()
		r.expect(r.teardown(), driver.Deleted, "")
		assert.Empty(r, r.Calls())
		assert.Equal(r, "one", r.text())
	},
	"a concurrent writer is read again and overwritten": func(r *rig) {
		r.Before("putRecord", r.meddle("first"), r.meddle("second"))
		r.expect(r.apply(post("one")), driver.Running, api.ReasonRepaired)
		assert.Equal(r, "one", r.text())

		r.Before("putRecord", r.meddle("a"), r.meddle("b"), r.meddle("c"))
		assert.Contains(r, r.expect(r.apply(post("two")), driver.Pending, api.ReasonRepoNotReady).Message, "InvalidSwap")
	},
	"swapCid overwrites that version and Cairn's own, and no other": func(r *rig) {
		guard := api.Object{"swapCid": r.Put(posts, "a", api.Object{"text": "old"})}
		r.expect(r.apply(post("one").Merge(guard)), driver.Running, api.ReasonRepaired)
		r.expect(r.apply(post("two").Merge(guard)), driver.Running, api.ReasonRepaired)
		theirs := r.Put(posts, "a", api.Object{"text": "theirs"})
		assert.Contains(r, r.expect(r.resync(), driver.Failed, api.ReasonSwapMismatch).Message, theirs)
		r.expect(r.teardown(), driver.Deleted, api.ReasonSwapMismatch)
		assert.Equal(r, "theirs", r.text())

		r.Delete(posts, "a")
		assert.True(r, r.expect(r.apply(post("one").Merge(guard)), driver.Failed, api.ReasonSwapMismatch).NothingMade)
	},
	"with swapCid a concurrent writer wins": func(r *rig) {
		guard := api.Object{"swapCid": r.Put(posts, "a", api.Object{"text": "old"})}
		r.Before("putRecord", r.meddle("theirs"))
		r.expect(r.apply(post("one").Merge(guard)), driver.Failed, api.ReasonSwapMismatch)
		assert.Equal(r, "theirs", r.text())
	},
	"a concurrent writer keeps its record from a teardown": func(r *rig) {
		r.apply(post("one"))
		r.Before("deleteRecord", r.meddle("theirs"))
		r.expect(r.teardown(), driver.Deleted, api.ReasonSwapMismatch)
		assert.Equal(r, "theirs", r.text())
	},
	"a new rkey or collection removes the old record": func(r *rig) {
		r.apply(post("one"))
		r.Before("deleteRecord", failing(503, ""))
		r.expect(r.apply(post("one").Merge(api.Object{"rkey": "b"})), driver.Pending, api.ReasonRepoNotReady)
		r.expect(r.round(), driver.Running, api.ReasonInSync)
		assert.Nil(r, r.text())
		assert.NotNil(r, r.Get(posts, "b"))

		r.expect(r.apply(post("one").Merge(api.Object{"collection": notes})), driver.Running, api.ReasonCreated)
		assert.Nil(r, r.Get(posts, "b"))
		assert.Equal(r, notes, r.Get(notes, "a")["$type"])
	},
	"a retained collection is never deleted from": func(r *rig) {
		r.request.Provider.RetainCollections = []string{posts}
		r.apply(post("one"))
		assert.Contains(r, r.apply(post("one").Merge(api.Object{"rkey": "b"})).Message, "/a was left in place")
		r.Calls()
		r.expect(r.teardown(), driver.Deleted, api.ReasonRetained)
		assert.Empty(r, r.Calls())
		assert.Equal(r, "one", r.text())
	},
	"a record already gone is deleted": func(r *rig) {
		r.apply(post("one"))
		r.Delete(posts, "a")
		r.expect(r.teardown(), driver.Deleted, "")
	},
	"a deactivated repository is waited for, and one that is gone is not": func(r *rig) {
		r.apply(post("one"))
		r.Call("com.atproto.server.deactivateAccount", api.Object{})
		assert.Contains(r, r.expect(r.teardown(), driver.Pending, api.ReasonRepoNotReady).Message, "RepoDeactivated")
		r.destroy()
		r.expect(r.round(), driver.Deleted, api.ReasonRepoGone)
	},
	"a session does not outlive its repository": func(r *rig) {
		r.apply(post("one"))
		r.destroy()
		assert.Contains(r, r.expect(r.resync(), driver.Running, api.ReasonRepoNotReady).Message, "no longer has")
		assert.Contains(r, r.resync().Message, "signing in")
	},
	"a record that the server refuses is invalid": func(r *rig) {
		spec := post("one").Merge(api.Object{"record": map[string]any{"$type": notes}})
		r.expect(r.apply(spec), driver.Failed, api.ReasonInvalidSpec)
		r.expect(r.teardown(), driver.Deleted, "")
	},
	"an expired token is refreshed, and an expired session replaced": func(r *rig) {
		r.Before("putRecord", r.expire)
		r.expect(r.apply(post("one")), driver.Running, api.ReasonCreated)
		assert.Equal(r, []string{"createSession", "getRecord", "getRecord", "putRecord", "refreshSession", "putRecord"}, r.Calls())

		r.Before("deleteRecord", r.expire)
		r.Before("refreshSession", r.expire)
		r.expect(r.teardown(), driver.Deleted, "")
		assert.Equal(r, []string{"getRecord", "deleteRecord", "refreshSession", "createSession", "deleteRecord"}, r.Calls())
	},
	"a wrong password is tried once, and a new one at once": func(r *rig) {
		r.password = "not-the-password"
		answer := r.expect(r.apply(post("one")), driver.Pending, api.ReasonRepoNotReady)
		assert.Contains(r, answer.Message, "ssm:/cairn/blog")
		assert.True(r, answer.NothingMade)
		r.expect(r.round(), driver.Pending, api.ReasonRepoNotReady)
		assert.Equal(r, []string{"createSession"}, r.Calls())
		r.password = r.Password
		r.expect(r.resync(), driver.Running, api.ReasonCreated)
	},
}
