package engine_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/localstack/localstacktest"
	"github.com/cairn/cairn/shared/internal/sys/table"
)

// cost is what some work took of the table: HTTP requests, and the items that they read and wrote.
type cost struct{ calls, read, written float64 }

// wire is an HTTP client that adds up the cost of the DynamoDB requests that pass through it.
type wire struct {
	t    *testing.T
	next aws.HTTPClient

	mu    sync.Mutex
	spent cost
}

// onTheWire returns a table of the embedded emulator that holds items, and the wire that leads to it.
func onTheWire(t *testing.T, items []table.Item) (table.Table, *wire) {
	t.Helper()
	stack := localstacktest.Start(t, localstack.Options{NoFunctions: true})
	cfg := stack.AWS
	w := &wire{t: t, next: cfg.HTTPClient}
	cfg.HTTPClient = w
	dynamo := table.NewDynamo(dynamodb.NewFromConfig(cfg), stack.Name.Table())
	puts := lists.Map(items, func(item table.Item) table.Write { return table.Put(item, "") })
	for some := range slices.Chunk(puts, 10) { // ten of the largest items fit a transaction
		require.NoError(t, dynamo.Commit(t.Context(), some...))
	}
	return dynamo, w
}

// take returns the cost since the last call.
func (w *wire) take() cost {
	w.mu.Lock()
	defer w.mu.Unlock()
	spent := w.spent
	w.spent = cost{}
	return spent
}

// Do implements aws.HTTPClient.
func (w *wire) Do(req *http.Request) (*http.Response, error) {
	request := w.peek(&req.Body)
	resp, err := w.next.Do(req)
	if err != nil {
		return nil, err
	}
	_, action, _ := strings.Cut(req.Header.Get("X-Amz-Target"), ".")
	read, written, err := itemsIn(action, request, w.peek(&resp.Body))
	if err != nil {
		w.t.Errorf("count a request: %v", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spent = cost{w.spent.calls + 1, w.spent.read + float64(read), w.spent.written + float64(written)}
	return resp, nil
}

// peek returns all of a body, and leaves it to be read again.
func (w *wire) peek(body *io.ReadCloser) []byte {
	data, err := io.ReadAll(*body)
	if err != nil {
		w.t.Errorf("read a body: %v", err)
	}
	_ = (*body).Close() // all of it has been read
	*body = io.NopCloser(bytes.NewReader(data))
	return data
}

// itemsIn returns how many items a request read and wrote. As on DynamoDB's bill, a key
// that finds nothing counts as read, and a condition, held or failed, as written.
func itemsIn(action string, request, reply []byte) (read, written int, err error) {
	var body struct {
		RequestItems         map[string]struct{ Keys []struct{} }
		TransactItems, Items []struct{}
	}
	switch action {
	case "GetItem":
		return 1, 0, nil
	case "BatchGetItem":
		err = json.Unmarshal(request, &body)
		for _, asked := range body.RequestItems {
			read += len(asked.Keys)
		}
		return read, 0, err
	case "Query":
		err = json.Unmarshal(reply, &body)
		return len(body.Items), 0, err
	case "PutItem", "DeleteItem":
		return 0, 1, nil
	case "TransactWriteItems":
		err = json.Unmarshal(request, &body)
		return 0, len(body.TransactItems), err
	}
	return 0, 0, fmt.Errorf("there is no rule to count a %q by", action)
}

func TestTheWireCountsEveryItemThatIsAskedFor(t *testing.T) {
	item := func(i int) table.Item {
		return table.Item{Key: table.Key{PK: "p", SK: fmt.Sprint(i)}, Rev: "first", Format: 1}
	}
	key := func(i int) table.Key { return item(i).Key }
	dynamo, w := onTheWire(t, lists.Map(upTo(0, 3), item))
	assert.Equal(t, cost{calls: 1, written: 3}, w.take(), "a transaction")

	_, err := dynamo.Get(t.Context(), lists.Map(upTo(0, 101), key)...)
	require.NoError(t, err)
	assert.Equal(t, cost{calls: 2, read: 101}, w.take(), "a full batch and one key more, most of them absent")

	_, err = dynamo.Query(t.Context(), table.Query{PK: "p"})
	require.NoError(t, err)
	assert.Equal(t, cost{calls: 1, read: 3}, w.take(), "a query")

	require.Error(t, dynamo.Commit(t.Context(), table.Delete(key(0), "another")))
	assert.Equal(t, cost{calls: 1, written: 1}, w.take(), "a write that is refused")
}
