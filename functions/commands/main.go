// The commands function takes commands from the command queue.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/cairn/cairn/shared/stack"
)

func main() {
	s, err := stack.FromEnvironment(context.Background(), "commands")
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(s.Commands)
}
