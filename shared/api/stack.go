package api

// Stack is the name of one deployment of Cairn. Its table and queues are named after it.
type Stack string

// DefaultStack is the stack used when none is named.
const DefaultStack Stack = "cairn"

// MaxDeliveries is how often a message is delivered before it is dead-lettered.
const MaxDeliveries = 10

// Table returns the name of the stack's DynamoDB table.
func (s Stack) Table() string { return string(s) }

// Commands returns the name of the queue that takes commands.
func (s Stack) Commands() string { return string(s) + "-commands" }

// Callbacks returns the name of the queue that takes providers' reports.
func (s Stack) Callbacks() string { return string(s) + "-callbacks" }

// Work returns the name of the queue on which Cairn sends work to itself.
func (s Stack) Work() string { return string(s) + "-work" }

// Queues returns the names of the stack's own three queues.
func (s Stack) Queues() []string { return []string{s.Commands(), s.Callbacks(), s.Work()} }

// ProviderQueue returns the name or URL of the queue that a provider reads.
func (s Stack) ProviderQueue(p Provider) string {
	if p.Queue != "" {
		return p.Queue
	}
	return string(s) + "-provider-" + p.Name + ".fifo"
}

// DeadLetterQueue returns the name of the dead-letter queue of one of a stack's own queues.
func DeadLetterQueue(queue string) string { return queue + "-dlq" }
