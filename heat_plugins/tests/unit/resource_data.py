"""Resource data whose engine dies after ``allowed`` writes."""


class Crash(Exception):
    pass


class Store:
    def __init__(self):
        self.values, self.writes, self.allowed = {}, 0, float("inf")

    def data(self):
        return dict(self.values)

    def data_set(self, key, value, redact=False):
        self._write()
        self.values[key] = value

    def data_delete(self, key):
        self._write()
        return self.values.pop(key, None) is not None

    def _write(self):
        if self.writes >= self.allowed:
            raise Crash
        self.writes += 1
