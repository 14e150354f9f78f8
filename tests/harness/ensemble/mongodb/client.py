import pymongo


class Client:
    """A write is acknowledged once a majority has it."""

    def __init__(self, addresses):
        self.addresses = addresses
        self.options = {"timeoutMS": 3000, "heartbeatFrequencyMS": 500}
        everyone = pymongo.MongoClient(
            addresses, replicaSet="rs0", w="majority", connect=False, **self.options
        )
        self.written = everyone.test.written

    def write(self, number):
        self.written.insert_one({"_id": number})

    def read(self):
        return [document["_id"] for document in self.written.find()]

    def has_joined(self, member):
        address = self.addresses[member]
        with pymongo.MongoClient(address, directConnection=True, **self.options) as direct:
            hello = direct.admin.command("hello")
            if member == 0 and "setName" not in hello:
                direct.admin.command("replSetInitiate", self.configuration())
            return hello["isWritablePrimary"] or hello["secondary"]

    def configuration(self):
        members = [{"_id": index, "host": host} for index, host in enumerate(self.addresses)]
        members[-1].update(hidden=True, priority=0)
        settings = {"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500}
        return {"_id": "rs0", "members": members, "settings": settings}
