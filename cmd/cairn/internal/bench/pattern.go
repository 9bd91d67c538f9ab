package bench

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/errgroup"

	"github.com/cairn/cairn/localstack/loopback"
)

// The pattern is the least that a control plane on a table and queues might do
// for a resource: three writes, three reads and two message trips, unbatched and
// with none of Cairn's code. Its rate tells how fast the machine and the emulator
// are at the moment, so that figures from different runs can be compared.
const (
	patternResources = 200
	patternWidth     = 16
	patternBytes     = 500
)

type pattern struct {
	tables       *dynamodb.Client
	queues       *sqs.Client
	table, queue *string
}

// isEmulator reports whether cfg points at this machine.
func isEmulator(cfg aws.Config) bool {
	u, err := url.Parse(aws.ToString(cfg.BaseEndpoint))
	return err == nil && loopback.IsHost(u.Hostname())
}

// timePattern returns the resources a second that the pattern reaches, in
// sequence or in parallel, on a table and a queue of its own.
func timePattern(ctx context.Context, cfg aws.Config, serial bool) (rate float64, err error) {
	var undo cleanups
	defer func() {
		err = errors.Join(err, undo.run(ctx))
		if err != nil {
			err = fmt.Errorf("time the pattern: %w", err)
		}
	}()
	p := pattern{tables: dynamodb.NewFromConfig(cfg), queues: sqs.NewFromConfig(cfg), table: new(randomName("bench"))}
	if err := p.create(ctx, &undo); err != nil {
		return 0, err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(patternWidth)
	if serial {
		group.SetLimit(1)
	}
	start := time.Now()
	for i := range patternResources {
		group.Go(func() error { return p.resource(running, strconv.Itoa(i)) })
	}
	err = group.Wait()
	return patternResources / time.Since(start).Seconds(), err
}

func (p *pattern) create(ctx context.Context, undo *cleanups) error {
	_, err := p.tables.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: p.table, BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("pk"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("pk"), AttributeType: types.ScalarAttributeTypeS}},
	})
	if err != nil {
		return err
	}
	*undo = append(*undo, func(ctx context.Context) error { return dropTable(ctx, p.tables, *p.table) })
	queue, err := makeQueue(ctx, p.queues, *p.table, undo)
	p.queue = &queue
	return err
}

func dropTable(ctx context.Context, tables *dynamodb.Client, name string) error {
	if _, err := tables.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &name}); err != nil {
		return fmt.Errorf("delete table %s: %w", name, err)
	}
	return nil
}

func (p *pattern) resource(ctx context.Context, id string) error {
	key, data := &types.AttributeValueMemberS{Value: id}, strings.Repeat("x", patternBytes)
	for step := range 3 {
		_, err := p.tables.GetItem(ctx, &dynamodb.GetItemInput{
			TableName: p.table, Key: map[string]types.AttributeValue{"pk": key}, ConsistentRead: new(true),
		})
		if err != nil {
			return err
		}
		_, err = p.tables.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: p.table, Item: map[string]types.AttributeValue{"pk": key, "d": &types.AttributeValueMemberS{Value: data}},
		})
		if err == nil && step < 2 {
			err = p.trip(ctx, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trip sends a message, and receives and deletes one.
func (p *pattern) trip(ctx context.Context, body string) error {
	if _, err := p.queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: p.queue, MessageBody: &body}); err != nil {
		return err
	}
	for {
		out, err := p.queues.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: p.queue, MaxNumberOfMessages: 1, WaitTimeSeconds: 1})
		if err != nil {
			return err
		}
		if len(out.Messages) > 0 {
			_, err := p.queues.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: p.queue, ReceiptHandle: out.Messages[0].ReceiptHandle})
			return err
		}
	}
}
