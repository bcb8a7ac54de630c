"""Subscribes to every topic at one address through libzmq, with heartbeats on.

Prints "TOPIC SHA256-OF-BODY COUNTER" for each message, and "disconnected" if the connection drops.
"""

import hashlib
import signal
import struct
import sys

import zmq

signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

socket = zmq.Context().socket(zmq.SUB)
socket.linger = 0
socket.heartbeat_ivl = 50
socket.heartbeat_timeout = 2000
socket.subscribe(b"")
monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
socket.connect(sys.argv[1])

while True:
    # The timeout lets Python notice a signal that came just before the wait.
    ready, _, _ = zmq.select([socket, monitor], [], [], timeout=0.1)
    if monitor in ready:
        monitor.recv_multipart()
        print("disconnected", flush=True)
    if socket in ready:
        topic, body, counter = socket.recv_multipart()
        print(topic.decode(), hashlib.sha256(body).hexdigest(), *struct.unpack("<I", counter), flush=True)
