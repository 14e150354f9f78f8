import ctypes
import json


class Client:
    """Sends mon commands through librados. A key is acknowledged once the quorum has it."""

    def __init__(self, configuration):
        self.configuration = configuration.encode()
        self.rados = ctypes.CDLL("librados.so.2")
        self.cluster = None

    def connect(self):
        cluster = ctypes.c_void_p()
        self.rados.rados_create(ctypes.byref(cluster), None)
        # Without its own file, librados would look for the machine's cluster.
        assert self.rados.rados_conf_read_file(cluster, self.configuration) == 0
        if code := self.rados.rados_connect(cluster):
            self.rados.rados_shutdown(cluster)
            raise OSError(-code, "cannot connect")
        return cluster

    def command(self, prefix, **fields):
        self.cluster = self.cluster or self.connect()
        text = json.dumps({"prefix": prefix, "format": "json", **fields}).encode()
        output, length = ctypes.c_void_p(), ctypes.c_size_t()
        arguments = [(ctypes.c_char_p * 1)(text), ctypes.c_size_t(1), None, ctypes.c_size_t(0)]
        results = [ctypes.byref(output), ctypes.byref(length), None, None]
        if code := self.rados.rados_mon_command(self.cluster, *arguments, *results):
            raise OSError(-code, prefix)
        return json.loads(ctypes.string_at(output, length.value)) if length.value else None

    def write(self, number):
        self.command("config-key set", key=f"written/{number}", val="")

    def read(self):
        keys = self.command("config-key ls")
        return [key.split("/")[1] for key in keys if key.startswith("written/")]

    def has_joined(self, member):
        return "abc"[member] in self.command("quorum_status")["quorum_names"]

    def print_health(self):
        print(json.dumps(self.command("status")["health"]))
