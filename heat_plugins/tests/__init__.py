# Before Heat 22 or 24 loads eventlet, which would leave a copy on green threads in its place.
import http.server  # noqa: F401
