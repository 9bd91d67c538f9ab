// The callbacks function takes providers' reports from the callback queue.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/cairn/cairn/shared/stack"
)

func main() {
	s, err := stack.FromEnvironment(context.Background(), "callbacks")
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(s.Callbacks)
}
