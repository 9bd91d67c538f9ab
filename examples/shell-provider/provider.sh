#!/usr/bin/env bash
# Serves the type "queue": an SQS queue that is named after the resource's id.
set -uo pipefail

# Some versions of the AWS CLI ignore AWS_ENDPOINT_URL, and would call AWS.
sqs() { aws ${AWS_ENDPOINT_URL:+--endpoint-url "$AWS_ENDPOINT_URL"} sqs "$@"; }
field() { jq -r "$1" <<<"$request"; }

# apply and delete print a report's fields, or fail with a message. Both can be repeated.
apply() {
  local url
  url=$(sqs create-queue --queue-name "$1" --query QueueUrl --output text) &&
    sqs set-queue-attributes --queue-url "$url" \
      --attributes "$(field '{VisibilityTimeout: (.data.spec.visibilityTimeout // 30 | tostring)}')" &&
    jq -n --arg url "$url" '{status: "RUNNING", outputs: {url: $url}}'
}

delete() {
  local url
  if url=$(sqs get-queue-url --queue-name "$1" --query QueueUrl --output text); then
    sqs delete-queue --queue-url "$url"
  else
    grep -qE 'NonExistentQueue|QueueDoesNotExist' "$errors"
  fi && jq -n '{status: "DELETED"}'
}

answer() {
  local name report
  name=example-$(field .data.resourceId)
  case $(field .type) in
  cairn.resource.apply) report=$(apply "$name" 2>"$errors") ;;
  cairn.resource.delete) report=$(delete "$name" 2>"$errors") ;;
  esac || report=$(jq -Rs '{status: "FAILED", retryable: true, message: .}' "$errors")
  sqs send-message --queue-url "$(field .data.replyTo)" >/dev/null \
    --message-body "$(jq --argjson report "$report" '{type: "cairn.resource.status", data: ($report + {token: .data.token})}' <<<"$request")"
}

errors=$(mktemp) || exit
trap 'rm -f "$errors"' EXIT
requests=$(sqs get-queue-url --queue-name "${CAIRN_STACK:-cairn}-provider-queues.fifo" --query QueueUrl --output text) || exit

while delivery=$(sqs receive-message --queue-url "$requests" --wait-time-seconds 20 --query 'Messages[0]' --output json); do
  request=$(jq -r '.Body // empty' <<<"$delivery")
  [[ $request ]] || continue
  # A request past its deadline is dropped. One that could not be answered stays, and comes again.
  if [[ $(field '.data.deadline[:19] + "Z" | fromdate < now') == true ]] || answer; then
    sqs delete-message --queue-url "$requests" --receipt-handle "$(jq -r .ReceiptHandle <<<"$delivery")"
  fi
done
exit 1
