// The sweeper function has deadlines, schedules and stalled runs looked at, once a minute.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/cairn/cairn/shared/stack"
)

func main() {
	s, err := stack.FromEnvironment(context.Background(), "sweeper")
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(s.Sweep)
}
