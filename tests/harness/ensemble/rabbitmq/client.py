import itertools

import pika

QUORUM_OF_THREE = {"x-queue-type": "quorum", "x-quorum-initial-group-size": 3}


def connect(port):
    return pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", port))


class Client:
    """Publishes to each quorum queue in turn. A write is acknowledged once it is confirmed."""

    def __init__(self, ports):
        self.ports = ports
        self.queues = [f"written-{member}" for member in range(len(ports))]
        self.channel = None
        self.connections = self.confirmed = 0
        # Reading empties a queue, so what was read is kept for the next attempt.
        self.received = set()

    def declare_queues(self):
        # A queue has a member on the node that declares it, so this spreads them.
        for port, queue in zip(self.ports, self.queues):
            with connect(port) as connection:
                connection.channel().queue_declare(queue, durable=True, arguments=QUORUM_OF_THREE)

    def open_channel(self):
        self.connections += 1
        channel = connect(self.ports[self.connections % len(self.ports)]).channel()
        channel.confirm_delivery()
        return channel

    def write(self, number):
        # Only a confirm ends a queue's turn, so one queue without a quorum stalls the client.
        queue = self.queues[self.confirmed % len(self.queues)]
        # A channel that fails is not put back.
        channel, self.channel = self.channel or self.open_channel(), None
        try:
            channel.basic_publish("", queue, str(number), mandatory=True)
        except pika.exceptions.UnroutableError:
            channel.connection.close()
            self.declare_queues()
            raise
        self.channel = channel
        self.confirmed += 1

    def read(self):
        with connect(self.ports[0]) as connection:
            for queue in self.queues:
                channel = connection.channel()
                length = channel.queue_declare(queue, passive=True).method.message_count
                for delivery, _, body in itertools.islice(channel.consume(queue), length):
                    self.received.add(body.decode())
                    channel.basic_ack(delivery.delivery_tag)
        return self.received

    def has_joined(self, member):
        with connect(self.ports[member]):
            return True
