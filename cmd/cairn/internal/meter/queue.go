package meter

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// queueBlock is how much of a request's payload, a whole batch's, counts as one request.
const queueBlock = 64 << 10

// queueRequest reports whether in is an SQS request that it has a rule for.
func (m *Meter) queueRequest(in, out any) bool {
	bytes := 0
	switch in := in.(type) {
	case *sqs.SendMessageBatchInput:
		for _, entry := range in.Entries {
			bytes += payload(entry.MessageBody, entry.MessageAttributes)
			if out != nil && entry.DelaySeconds == 0 {
				m.backlog++
			}
		}
	case *sqs.ReceiveMessageInput:
		out, ok := out.(*sqs.ReceiveMessageOutput)
		if !ok || len(out.Messages) == 0 {
			return true // polls that find nothing are the cost of an idle stack, work or no work
		}
		for _, message := range out.Messages {
			bytes += payload(message.Body, message.MessageAttributes)
		}
	case *sqs.DeleteMessageBatchInput:
		if out, ok := out.(*sqs.DeleteMessageBatchOutput); ok {
			m.backlog -= len(out.Successful)
		}
	case *sqs.ChangeMessageVisibilityInput, *sqs.GetQueueUrlInput:
	default:
		return false
	}
	m.usage.QueueRequests += blocks(bytes, queueBlock)
	return true
}

func payload(body *string, attributes map[string]types.MessageAttributeValue) int {
	bytes := len(aws.ToString(body))
	for name, a := range attributes {
		bytes += len(name) + len(aws.ToString(a.DataType)) + len(aws.ToString(a.StringValue)) + len(a.BinaryValue)
	}
	return bytes
}
