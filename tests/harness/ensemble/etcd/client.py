import base64
import json
import urllib.request


class Client:
    """Speaks to etcd's JSON gateway. A put is acknowledged once a majority has it."""

    def __init__(self, addresses):
        self.addresses = addresses

    def call(self, path, **fields):
        body = {key: base64.b64encode(text.encode()).decode() for key, text in fields.items()}
        # The member that fails is left at the back.
        self.addresses.append(address := self.addresses.pop(0))
        url = f"http://{address}/v3/kv/{path}"
        reply = json.load(urllib.request.urlopen(url, json.dumps(body).encode(), timeout=2))
        self.addresses.insert(0, self.addresses.pop())
        return reply

    def write(self, number):
        self.call("put", key=f"w{number}", value="")

    def read(self):
        pairs = self.call("range", key="w", range_end="x")["kvs"]
        return [base64.b64decode(pair["key"]).decode()[1:] for pair in pairs]

    def has_joined(self, member):
        reply = urllib.request.urlopen(f"http://{self.addresses[member]}/health", timeout=2)
        return json.load(reply)["health"] == "true"
