#!/usr/bin/env bash
# What a CI job runs for a pull request. It needs SQS and no other access to Cairn.
set -euo pipefail
cd "$(dirname "$0")"
stack=${CAIRN_STACK:-cairn}

# Some versions of the AWS CLI ignore AWS_ENDPOINT_URL, and would call AWS.
sqs() { aws ${AWS_ENDPOINT_URL:+--endpoint-url "$AWS_ENDPOINT_URL"} --output text sqs "$@"; }

# send TYPE DATA PHASE sends a command and waits for its answer. It fails unless
# the command was accepted and its run, if it has one, came to rest in PHASE.
send() {
  local event id delivery answer
  event=$(jq --arg type "$1" --arg replies "$replies" '{type: $type, replyto: $replies, data: .}' <<<"$2")
  id=$(sqs send-message --queue-url "$commands" --message-body "$event" --query MessageId)
  # An answer can come twice, so one to an earlier command is passed over.
  until [[ ${answer:-} ]]; do
    delivery=$(sqs receive-message --queue-url "$replies" --wait-time-seconds 20 --query 'Messages[0].Body')
    [[ $delivery == None ]] || answer=$(jq --arg id "$id" '.data | select(.commandId == $id)' <<<"$delivery")
  done
  jq -r '[.receipt, .message, (.run | .name, .phase, .message, .outputs.url)] | map(select(. != null and . != "")) | join(" ")' <<<"$answer"
  jq -e --arg phase "${3:-}" '.receipt == "accepted" and (.run.phase // $phase) == $phase' <<<"$answer" >/dev/null
}

case "${1:-} $#" in
"setup 1" | "open 3" | "close 2") ;;
*) echo "usage: $0 setup | open NUMBER COMMIT | close NUMBER" >&2 && exit 2 ;;
esac

# Each job has its own queue for answers, so jobs can run side by side.
commands=$(sqs get-queue-url --queue-name "$stack-commands" --query QueueUrl)
replies=$(sqs create-queue --queue-name "$stack-events-job-$$-$RANDOM" --query QueueUrl)
trap 'sqs delete-queue --queue-url "$replies"' EXIT

case $1 in
setup)
  sqs create-queue --queue-name cairn-events-smoke --query QueueUrl
  jq -c . setup.json | while read -r document; do send cairn.apply "$document"; done
  ;;
open) send cairn.apply "$(jq --arg name "pr-$2" --arg commit "$3" '.name = $name | .inputs.commit = $commit' environment.json)" READY ;;
close) send cairn.delete "$(jq -n --arg name "pr-$2" '{name: $name}')" DELETED ;;
esac
