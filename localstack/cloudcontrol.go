package localstack

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"sync"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/localstack/internal/datadir"
)

const cloudControl = "CloudApiService."

// emulatedTypes has, for each resource type that kumo can make, the property
// that identifies one and those that cannot be changed.
var emulatedTypes = map[string]struct {
	identifier string
	createOnly []string
}{
	"AWS::S3::Bucket":  {"BucketName", []string{"BucketName"}},
	"AWS::EC2::VPC":    {"VpcId", []string{"CidrBlock"}},
	"AWS::EC2::Subnet": {"SubnetId", []string{"VpcId", "CidrBlock", "AvailabilityZone"}},
	"AWS::IAM::Role":   {"RoleName", []string{"RoleName", "Path"}},
}

// describedType returns the type that a DescribeType request asks about, or "" for any other request.
func describedType(body []byte) string {
	form, err := url.ParseQuery(string(body))
	if err != nil || form.Get("Action") != "DescribeType" {
		return ""
	}
	return form.Get("TypeName")
}

// describeType answers as CloudFormation does, which kumo cannot, with as much of a schema as kumo keeps to.
func describeType(name string) (datadir.Reply, error) {
	reply := datadir.Reply{Status: http.StatusNotFound, Header: http.Header{"Content-Type": {"text/xml"}}}
	emulated, ok := emulatedTypes[name]
	if !ok {
		reply.Body = []byte("<ErrorResponse><Error><Code>TypeNotFoundException</Code><Message>the local stack has only " +
			"AWS::S3::Bucket, AWS::EC2::VPC, AWS::EC2::Subnet and AWS::IAM::Role</Message></Error></ErrorResponse>")
		return reply, nil
	}
	createOnly := lists.Map(emulated.createOnly, func(property string) string { return "/properties/" + property })
	schema, err := json.Marshal(map[string]any{
		"typeName": name, "primaryIdentifier": []string{"/properties/" + emulated.identifier}, "createOnlyProperties": createOnly,
		"handlers": map[string]struct{}{"create": {}, "read": {}, "update": {}, "delete": {}},
	})
	reply.Status = http.StatusOK
	reply.Body = fmt.Appendf(nil, "<DescribeTypeResponse><DescribeTypeResult><Schema>%s</Schema></DescribeTypeResult></DescribeTypeResponse>",
		html.EscapeString(string(schema)))
	return reply, err
}

// accepted holds the answer to each Cloud Control request that had a client token.
var accepted = struct {
	sync.Mutex
	replies map[string]datadir.Reply
}{replies: map[string]datadir.Reply{}}

// callCloudControl answers a repeat as it did the first time, where kumo would make a second thing.
func callCloudControl(ctx context.Context, target string, body []byte) (datadir.Reply, error) {
	var request struct{ ClientToken string }
	_ = json.Unmarshal(body, &request) // kumo says what is wrong with it
	accepted.Lock()
	defer accepted.Unlock()
	reply, repeated := accepted.replies[request.ClientToken]
	var err error
	if !repeated {
		reply, err = callKumo(context.WithoutCancel(ctx), target, body)
	}
	if request.ClientToken != "" && err == nil && reply.Status == http.StatusOK {
		accepted.replies[request.ClientToken] = reply
	}
	reply.Header = reply.Header.Clone()
	return reply, err
}
