// The worker function takes the work that Cairn sends itself.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/cairn/cairn/shared/stack"
)

func main() {
	s, err := stack.FromEnvironment(context.Background(), "worker")
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(s.Work)
}
