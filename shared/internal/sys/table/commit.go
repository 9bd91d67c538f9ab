package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/sys/awscall"
)

var errOverwritten = errors.New("a reply was lost and another writer has come since, so the commit may have been applied")

// Commit implements Table.
func (d *Dynamo) Commit(ctx context.Context, writes ...Write) error {
	if err := Validate(writes); err != nil || len(writes) == 0 {
		return err
	}
	if len(writes) == 1 && writes[0].Op == OpCheck {
		return d.check(ctx, writes[0])
	}
	var attempts awscall.Attempts
	watch := func(o *dynamodb.Options) { o.HTTPClient = attempts.Watch(o.HTTPClient) }
	for try := 0; ; try++ {
		err := d.write(ctx, writes, prepare, watch)
		if err == nil {
			return nil
		}
		kind, failed := diagnose(err)
		switch {
		case kind == awscall.Condition && attempts.InDoubt():
			return d.checkOwnWrite(ctx, writes, failed)
		case kind == awscall.Condition:
			return &ConditionError{Failed: failed}
		case kind == awscall.Conflict && try+1 < maxTries:
			if err := d.backOff(ctx, try); err != nil {
				return d.failed("write", err)
			}
		case kind == awscall.Invalid:
			return fmt.Errorf("write table %s: %w: %w", d.name, ErrInvalid, err)
		default:
			return d.failed("write", err)
		}
	}
}

// check answers a lone check with a read, at a fraction of a transaction's price.
func (d *Dynamo) check(ctx context.Context, w Write) error {
	items, err := d.Get(ctx, w.Item.Key)
	if err == nil && items[0].Rev != w.IfRev {
		return &ConditionError{Failed: []int{0}}
	}
	return err
}

func (d *Dynamo) write(ctx context.Context, writes []Write, options ...func(*dynamodb.Options)) (err error) {
	parts := lists.Map(writes, d.encodeWrite)
	switch put, del := parts[0].Put, parts[0].Delete; {
	case len(parts) > 1:
		_, err = d.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: parts}, options...)
	case put != nil:
		_, err = d.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: put.TableName, Item: put.Item,
			ConditionExpression: put.ConditionExpression, ExpressionAttributeValues: put.ExpressionAttributeValues,
		}, options...)
	default:
		_, err = d.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: del.TableName, Key: del.Key,
			ConditionExpression: del.ConditionExpression, ExpressionAttributeValues: del.ExpressionAttributeValues,
		}, options...)
	}
	return err
}

func (d *Dynamo) encodeWrite(w Write) (part types.TransactWriteItem) {
	condition, values := aws.String("attribute_not_exists("+AttrPK+")"), attributes(nil)
	if w.IfRev != "" {
		condition, values = aws.String(AttrRev+" = :rev"), attributes{":rev": text(w.IfRev)}
	}
	switch w.Op {
	case OpPut:
		part.Put = &types.Put{
			TableName: &d.name, Item: encodeItem(w.Item), ConditionExpression: condition, ExpressionAttributeValues: values,
		}
	case OpDelete:
		part.Delete = &types.Delete{
			TableName: &d.name, Key: encodeKey(w.Item.Key), ConditionExpression: condition, ExpressionAttributeValues: values,
		}
	case OpCheck:
		part.ConditionCheck = &types.ConditionCheck{
			TableName: &d.name, Key: encodeKey(w.Item.Key), ConditionExpression: condition, ExpressionAttributeValues: values,
		}
	}
	return part
}

// diagnose says why a write failed and, if it is for conditions, which. Throttling
// inside a transaction counts as a conflict, since the SDK retries neither.
func diagnose(err error) (kind awscall.Kind, failed []int) {
	cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
	if !ok {
		return awscall.KindOf(err), []int{0}
	}
	kinds := make([]awscall.Kind, len(cancelled.CancellationReasons))
	for i, reason := range cancelled.CancellationReasons {
		kinds[i] = awscall.KindOfCode(aws.ToString(reason.Code))
		if kinds[i] == awscall.Condition {
			failed = append(failed, i)
		}
	}
	switch {
	case slices.Contains(kinds, awscall.Invalid):
		return awscall.Invalid, nil
	case slices.Contains(kinds, awscall.Conflict), slices.Contains(kinds, awscall.Throttled):
		// Some conditions went unjudged, so a list of those that failed could be short.
		return awscall.Conflict, nil
	case len(failed) > 0:
		return awscall.Condition, failed
	}
	return awscall.Unknown, nil
}

// checkOwnWrite finds out whether a commit failed only against an earlier attempt of its own.
func (d *Dynamo) checkOwnWrite(ctx context.Context, writes []Write, failed []int) error {
	keys := lists.Map(writes, func(w Write) Key { return w.Item.Key })
	stored, err := d.Get(ctx, keys...)
	if err != nil {
		return err
	}
	var changes, gone int
	untouched := false
	for i, w := range writes {
		switch {
		case w.Op == OpCheck, w.Op == OpDelete && w.IfRev == "":
			continue
		case w.Op == OpPut && stored[i].Rev == w.Item.Rev:
			return nil // no one else can have written this revision
		case stored[i].Rev == w.IfRev:
			untouched = true
		case w.Op == OpDelete && !stored[i].Exists():
			gone++
		}
		changes++
	}
	switch {
	case untouched || changes == 0:
		return &ConditionError{Failed: failed}
	case gone == changes:
		return nil // a delete leaves no revision to recognise
	}
	return d.failed("write", errOverwritten)
}
