package integration_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

func TestASenderNeedsNothingButSQS(t *testing.T) {
	s := newScene(t)
	answers := s.events()
	command := func(typ, data string) (answer api.CommandFinished) {
		id, err := s.send(stack.Name.Commands(), `{"type":"`+typ+`","replyto":"`+answers+`","data":`+data+`}`)
		require.NoError(t, err)
		for answer.CommandID != id { // an earlier answer may come twice
			require.NoError(t, json.Unmarshal(s.receive(answers).Data, &answer))
		}
		receipt, err := viewer.Receipt(s.ctx, id)
		require.NoError(t, err)
		assert.Equal(t, answer.Receipt, receipt.Status)
		return answer
	}

	answer := command("cairn.apply", `{"name":"NAME","resources":[{"name":"a","type":"value","spec":{"x":"${nosuch.y}"}}]}`)
	assert.Equal(t, api.Rejected, answer.Receipt)
	assert.Contains(t, answer.Message, "nosuch")
	_, err := viewer.Get(s.ctx, s.name)
	require.ErrorIs(t, err, client.ErrNotFound)

	answer = command("cairn.apply", `{"name":"NAME","resources":[{"name":"a","type":"value","spec":{"x":1}}],"outputs":{"x":"${a.x}"}}`)
	requirePhase(t, api.PhaseReady, answer.Run)
	assert.Equal(t, api.Object{"x": int64(1)}, answer.Run.Outputs)
	requirePhase(t, api.PhaseDeleted, command("cairn.delete", `{"name":"NAME"}`).Run)
}

func TestACommandIsAnsweredOnceItsProviderHas(t *testing.T) {
	s := newScene(t)
	s.provide(holding("apply a"))
	answers := s.events()
	_, err := s.send(stack.Name.Commands(), `{"type":"cairn.apply","replyto":"`+answers+`","data":{"name":"NAME","resources":[{"name":"a","type":"NAME"}]}}`)
	require.NoError(t, err)
	s.report(s.request("apply a"))
	var answer api.CommandFinished
	require.NoError(t, json.Unmarshal(s.receive(answers).Data, &answer))
	requirePhase(t, api.PhaseReady, answer.Run)
}

func TestWhatCannotBeUnderstoodIsDeadLetteredAndCanBeSentBack(t *testing.T) {
	for _, queue := range stack.Name.Queues() {
		s := newScene(t)
		id, err := s.send(queue, "NAME is no event")
		require.NoError(t, err)
		s.eventually(func(c *assert.CollectT) {
			letters, err := cairn.DeadLetters(s.ctx, client.DeadLetterFilter{Queue: queue, IDs: []string{id}})
			require.NoError(c, err)
			require.Len(c, letters, 1)
			assert.Equal(c, s.name+" is no event", letters[0].Body)
			assert.NotEmpty(c, letters[0].Cause)
		})
		s.eventually(func(c *assert.CollectT) {
			sent, err := cairn.Redrive(s.ctx, client.DeadLetterFilter{Queue: queue, IDs: []string{id}})
			require.NoError(c, err)
			assert.Len(c, sent, 1)
		})
	}
}
