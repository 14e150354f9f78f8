"""Drives the class `Client`, which each system's script defines above this text.

    write     writes numbers for ever; prints each that was acknowledged, and the time in seconds
    read      prints the numbers that are stored
    join N    ends once member N is in service
    NAME      calls that method
"""

import itertools
import json
import sys
import time


def retry(attempt):
    while True:
        try:
            if result := attempt():
                return result
        except Exception as error:
            print(repr(error), file=sys.stderr, flush=True)
        time.sleep(0.2)


def write(client):
    numbers = itertools.count()

    def until_failure():
        for number in numbers:
            client.write(number)
            print("acknowledged", number, time.monotonic(), flush=True)
            time.sleep(0.05)

    retry(until_failure)


client = Client(json.loads(sys.argv[1]))
if sys.argv[2] == "write":
    write(client)
elif sys.argv[2] == "read":
    print(*retry(client.read))
elif sys.argv[2] == "join":
    retry(lambda: client.has_joined(int(sys.argv[3])))
else:
    getattr(client, sys.argv[2])()
