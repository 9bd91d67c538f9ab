// Package provider turns two functions, apply and delete, into a Cairn provider.
//
// It reads requests from the provider's queue, as a Lambda function
// ([Provider.HandleSQS]) or as a long-running process ([Provider.Serve]), and
// reports what the functions return. It drops a request that is past its
// deadline or older than one it has seen, and never works on one resource twice
// at once. The functions keep two duties: be idempotent, and delete only what
// was made for that resource id.
//
// The package speaks SQS alone. It knows nothing of Cairn's table, documents or
// expressions, so a provider stays small and needs no access to them.
package provider
