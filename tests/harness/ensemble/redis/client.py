import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def connect(port):
    once = Retry(NoBackoff(), 0)
    return redis.Redis(
        "127.0.0.1", port, socket_timeout=3, retry=once, protocol=2, decode_responses=True
    )


class Client:
    """Asks Sentinel for the master. A write is acknowledged once a replica has it too."""

    def __init__(self, ports):
        self.servers = {port: connect(port) for port in ports["servers"]}
        self.sentinels = [connect(port) for port in ports["sentinels"]]

    def master_port(self):
        views = []
        for sentinel in self.sentinels:
            try:
                views.append(sentinel.sentinel_master("main"))
            except redis.RedisError:
                pass
        return max(views, key=lambda view: view["config-epoch"])["port"] if views else None

    def print_master(self):
        print(self.master_port() or "")

    def write(self, number):
        commands = self.servers[self.master_port()].pipeline(transaction=False)
        _, replicas = commands.sadd("written", number).wait(1, 1000).execute()
        if replicas < 1:
            raise TimeoutError("no replica has the write")

    def read(self):
        return self.servers[self.master_port()].smembers("written")

    def has_joined(self, member):
        port, server = list(self.servers.items())[member]
        view = self.sentinels[member].sentinel_master("main")
        linked = server.info("replication").get("master_link_status") == "up"
        knows_all = view["num-other-sentinels"] == view["num-slaves"] == len(self.servers) - 1
        return knows_all and (linked or view["port"] == port)
