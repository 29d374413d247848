"""What `eco-hook` starts, with the number of a listening socket."""

import socket
import sys

from eco_host.adapters.hooks.resident import Resident

Resident(socket.socket(fileno=int(sys.argv[1]))).serve()
