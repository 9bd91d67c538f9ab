name: cairn

services:
  localstack:
    # Later tags need LOCALSTACK_AUTH_TOKEN.
    image: localstack/localstack:${LOCALSTACK_TAG:-4.14.0}
    ports:
      - 127.0.0.1:${LOCALSTACK_PORT:-4566}:4566
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:-}
      # Functions are built for this machine, whatever the template says.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
      DISABLE_EVENTS: "1"
    volumes:
      # LocalStack runs each function in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
