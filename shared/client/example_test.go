package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/cairn/cairn/localstack"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

const greeting = `
name: hello
inputs: {who: world}
resources:
  - {name: words, type: value, spec: {text: "hello, ${inputs.who}"}}
outputs:
  text: ${words.text}
`

// This drives a local stack. For one on AWS, use config.LoadDefaultConfig instead.
func Example() {
	ctx := context.Background()
	stack, err := localstack.Start(ctx, localstack.Options{Stack: "example"})
	if err != nil {
		log.Panic(err)
	}
	defer stack.Close()
	c, err := client.New(client.Config{Stack: stack.Name, AWS: stack.AWS})
	if err != nil {
		log.Panic(err)
	}

	docs, err := client.Parse("hello.yaml", []byte(greeting), client.ReadOptions{Set: []string{"who=Cairn"}})
	if err != nil {
		log.Panic(err)
	}
	applied, err := c.Apply(ctx, docs, client.Options{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(applied[0].Run.Phase, applied[0].Run.Outputs["text"])

	deleted, err := c.Delete(ctx, api.DeleteCommand{Name: "hello"}, client.Options{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(deleted.Run.Phase)
	// Output:
	// READY hello, Cairn
	// DELETED
}

func ExampleParse() {
	_, err := client.Parse("shop.yaml", []byte("name: shop\nresorces: []\n"), client.ReadOptions{})
	if invalid, ok := errors.AsType[*client.InvalidError](err); ok {
		for _, problem := range invalid.Problems {
			fmt.Println(problem.File, problem.Line, problem.Field)
		}
	}
	// Output: shop.yaml 2 resorces
}
