"""gRPC, over a socket or inside one process.

`methods` turns a servicer into functions from bytes to bytes. `server` puts them on a port, and
`in_process` behind a channel, so a call behaves the same whichever way it comes. Under load,
the gateway's calls cross a socket several at a time: see `bundling`.
"""

from postroom.kit.rpc.methods import Call

__all__ = ["Call"]
