package table

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/cairn/cairn/shared/internal/sys/ambient"
	"github.com/cairn/cairn/shared/internal/sys/awscall"
)

const (
	maxBatchKeys = 100
	maxPageItems = 1 << 20 // more than a page of 1 MB can hold

	// What the SDK leaves to its caller is tried this often, over about a second.
	maxTries     = 8
	firstBackoff = 16 * time.Millisecond

	createTimeout = 30 * time.Second
)

// Dynamo is a Table in DynamoDB.
type Dynamo struct {
	client *dynamodb.Client
	name   string
	env    ambient.Env
}

// NewDynamo returns the named table. It makes no request.
func NewDynamo(client *dynamodb.Client, name string) *Dynamo {
	return &Dynamo{client: client, name: name, env: ambient.Real()}
}

// prepare sets the options that every call has.
func prepare(o *dynamodb.Options) {
	o.Credentials, o.HTTPClient = awscall.Credentials(o.Credentials), awscall.PlainBodies(o.HTTPClient)
}

// failed names the stage and the table, and says what kind of error it was.
func (d *Dynamo) failed(stage string, err error) error {
	if awscall.KindOf(err) == awscall.Invalid {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return fmt.Errorf("%s table %s: %w", stage, d.name, awscall.Explain(err))
}

// backOff waits for a random time that doubles with each try, so that competing writers drift apart.
func (d *Dynamo) backOff(ctx context.Context, try int) error {
	return d.env.Sleep(ctx, rand.N(firstBackoff<<try))
}

// Get implements Table.
func (d *Dynamo) Get(ctx context.Context, keys ...Key) ([]Item, error) {
	found := make(map[Key]Item, len(keys))
	var distinct []attributes // DynamoDB refuses a batch that repeats a key
	for _, key := range keys {
		if err := ValidateKey(key); err != nil {
			return nil, err
		}
		if _, seen := found[key]; !seen {
			found[key] = Item{Key: key}
			distinct = append(distinct, encodeKey(key))
		}
	}
	batches := slices.Collect(slices.Chunk(distinct, maxBatchKeys))
	rows := make([][]attributes, len(batches))
	errs := d.env.Try(len(batches), func(i int) (err error) {
		rows[i], err = d.getBatch(ctx, batches[i])
		return err
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, d.failed("read", err)
	}
	for _, row := range slices.Concat(rows...) {
		item, err := decodeItem(row)
		if err != nil {
			return nil, d.failed("read", err)
		}
		found[item.Key] = item
	}
	items := make([]Item, len(keys))
	for i, key := range keys {
		items[i] = found[key]
	}
	return items, nil
}

// getBatch returns the items that exist. A key left unread is an error, never an absence.
func (d *Dynamo) getBatch(ctx context.Context, keys []attributes) ([]attributes, error) {
	if len(keys) == 1 {
		out, err := d.client.GetItem(ctx, &dynamodb.GetItemInput{
			TableName: &d.name, Key: keys[0], ConsistentRead: aws.Bool(true),
		}, prepare)
		if err != nil || len(out.Item) == 0 {
			return nil, err
		}
		return []attributes{out.Item}, nil
	}
	var rows []attributes
	for stuck := 0; stuck < maxTries; {
		out, err := d.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{d.name: {Keys: keys, ConsistentRead: aws.Bool(true)}},
		}, prepare)
		if err != nil {
			return nil, err
		}
		rows = append(rows, out.Responses[d.name]...)
		left := out.UnprocessedKeys[d.name].Keys
		if len(left) == 0 {
			return rows, nil
		}
		if err := d.backOff(ctx, stuck); err != nil {
			return nil, err
		}
		if len(left) == len(keys) {
			stuck++
		}
		keys = left
	}
	return nil, fmt.Errorf("%d keys were still unprocessed after %d tries", len(keys), maxTries)
}

// Query implements Table.
func (d *Dynamo) Query(ctx context.Context, q Query) ([]Item, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	in := &dynamodb.QueryInput{
		ConsistentRead:            aws.Bool(true),
		KeyConditionExpression:    aws.String(AttrPK + " = :pk"),
		ExpressionAttributeValues: attributes{":pk": text(q.PK)},
	}
	if q.Prefix != "" {
		*in.KeyConditionExpression += " AND begins_with(" + AttrSK + ", :prefix)"
		in.ExpressionAttributeValues[":prefix"] = text(q.Prefix)
	}
	// DynamoDB refuses a start key that the condition does not match.
	switch {
	case q.After != "" && strings.HasPrefix(q.After, q.Prefix):
		in.ExclusiveStartKey = encodeKey(Key{PK: q.PK, SK: q.After})
	case q.After > q.Prefix:
		return nil, nil
	}
	last := q.After
	rows, err := d.collect(ctx, in, q.Limit, func(row attributes) bool {
		sk := textOf(row, AttrSK)
		isNew := sk > last
		last = max(last, sk)
		return isNew
	})
	if err != nil {
		return nil, d.failed("query", err)
	}
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i], err = decodeItem(row)
		if err != nil {
			return nil, d.failed("query", err)
		}
	}
	return items, nil
}

// QueryIndex implements Table.
func (d *Dynamo) QueryIndex(ctx context.Context, pk, upTo string, limit int) ([]IndexEntry, error) {
	if err := (Query{PK: pk, After: upTo, Limit: limit}).Validate(); err != nil || upTo == "" {
		return nil, err
	}
	var entries []IndexEntry
	seen := map[IndexEntry]bool{}
	_, err := d.collect(ctx, &dynamodb.QueryInput{
		IndexName:                 aws.String(IndexName),
		KeyConditionExpression:    aws.String(AttrIndexPK + " = :pk AND " + AttrIndexSK + " <= :upTo"),
		ExpressionAttributeValues: attributes{":pk": text(pk), ":upTo": text(upTo)},
	}, limit, func(row attributes) bool {
		entry := decodeEntry(row)
		if seen[entry] {
			return false
		}
		seen[entry] = true
		entries = append(entries, entry)
		return true
	})
	if err != nil {
		return nil, d.failed("query the index of", err)
	}
	return entries, nil
}

// collect pages through a query until it has limit new rows, or all of them.
// Rows can repeat: given a start key that has been deleted, the embedded
// emulator begins again at the top.
func (d *Dynamo) collect(ctx context.Context, in *dynamodb.QueryInput, limit int, isNew func(attributes) bool) ([]attributes, error) {
	in.TableName = &d.name
	var rows []attributes
	for repeats := 0; ; {
		if limit > 0 {
			in.Limit = aws.Int32(int32(min(limit-len(rows)+repeats, maxPageItems)))
		}
		out, err := d.client.Query(ctx, in, prepare)
		if err != nil {
			return nil, err
		}
		for _, row := range out.Items {
			if !isNew(row) {
				repeats++
				continue
			}
			rows = append(rows, row)
			if len(rows) == limit {
				return rows, nil
			}
		}
		if len(out.LastEvaluatedKey) == 0 {
			return rows, nil
		}
		in.ExclusiveStartKey = out.LastEvaluatedKey
	}
}

// Create makes the table and its index if they are missing, and waits until it
// is ready. It is for local stacks: on AWS the template makes the table.
func (d *Dynamo) Create(ctx context.Context) error {
	schema := func(pk, sk string) []types.KeySchemaElement {
		return []types.KeySchemaElement{
			{AttributeName: &pk, KeyType: types.KeyTypeHash},
			{AttributeName: &sk, KeyType: types.KeyTypeRange},
		}
	}
	in := &dynamodb.CreateTableInput{
		TableName:   &d.name,
		BillingMode: types.BillingModePayPerRequest,
		KeySchema:   schema(AttrPK, AttrSK),
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName:  aws.String(IndexName),
			KeySchema:  schema(AttrIndexPK, AttrIndexSK),
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly},
		}},
	}
	for _, name := range []string{AttrPK, AttrSK, AttrIndexPK, AttrIndexSK} {
		in.AttributeDefinitions = append(in.AttributeDefinitions,
			types.AttributeDefinition{AttributeName: &name, AttributeType: types.ScalarAttributeTypeS})
	}
	if _, err := d.client.CreateTable(ctx, in, prepare); err != nil && awscall.KindOf(err) != awscall.Exists {
		return d.failed("create", err)
	}
	waiter := dynamodb.NewTableExistsWaiter(d.client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay, o.ClientOptions = firstBackoff, time.Second, []func(*dynamodb.Options){prepare}
	})
	if err := waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &d.name}, createTimeout); err != nil {
		return d.failed("create", err)
	}
	return nil
}
