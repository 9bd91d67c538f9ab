// Command function serves the type "parameter": a SecureString in SSM Parameter
// Store. It is a Lambda handler under Lambda, and polls its queue anywhere else.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/provider"
)

type parameters struct{ ssm *ssm.Client }

// nameOf holds the resource id, so a repeated request finds the same parameter
// and a delete can reach no other. The template's role is confined to this path.
func nameOf(req provider.Request) string {
	return "/parameters/" + req.Run + "/" + req.ResourceID
}

func (p parameters) apply(ctx context.Context, req provider.Request) (provider.Result, error) {
	var spec struct{ Value string }
	if err := req.DecodeSpec(&spec); err != nil {
		return provider.Result{}, err
	}
	if spec.Value == "" {
		return provider.Result{}, errors.New("spec.value is required")
	}
	name := nameOf(req)
	_, err := p.ssm.PutParameter(ctx, &ssm.PutParameterInput{
		Name: &name, Value: &spec.Value, Type: types.ParameterTypeSecureString, Overwrite: new(true),
	})
	if err != nil {
		return provider.Result{}, classify(err)
	}
	return provider.Result{Outputs: api.Object{"name": name}}, nil
}

func (p parameters) remove(ctx context.Context, req provider.Request) (provider.Result, error) {
	_, err := p.ssm.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: new(nameOf(req))})
	if _, gone := errors.AsType[*types.ParameterNotFound](err); gone || err == nil {
		return provider.Result{}, nil
	}
	return provider.Result{}, classify(err)
}

// classify has Cairn try again whatever the SDK would, such as throttling.
func classify(err error) error {
	if retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary {
		return provider.Retryable(err)
	}
	return err
}

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	store := parameters{ssm: ssm.NewFromConfig(cfg)}
	p, err := provider.New(provider.Config{AWS: cfg, Apply: store.apply, Delete: store.remove})
	if err != nil {
		return err
	}
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" {
		lambda.Start(p.HandleSQS) // it never returns
	}
	return p.Serve(ctx, "cairn-provider-parameters.fifo")
}
