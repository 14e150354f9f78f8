"""Inserts numbered rows into whichever member is the primary.

Prints a line for each commit that was acknowledged: the row's number and the time in seconds.
"""

import itertools
import sys
import time

import psycopg


def write(address: str) -> None:
    numbers = itertools.count()
    while True:
        try:
            with psycopg.connect(address, autocommit=True) as connection:
                for number in numbers:
                    connection.execute("INSERT INTO written VALUES (%s)", [number])
                    print(number, time.monotonic(), flush=True)
                    time.sleep(0.02)
        except psycopg.OperationalError:
            time.sleep(0.1)


write(sys.argv[1])
