"""The sizes and times that both back ends give their clients."""

BATCH_BYTES = 256 * 1024
# High, so that the topic's own limit decides.
MESSAGE_BYTES = 16 << 20
# Members learn of a rebalance from the answer to a heartbeat.
HEARTBEAT_MS = 500
CLOSE_SECONDS = 1.0
