"""The kafserve service: named kafcore streams over HTTP and WebSocket, kept on disk."""
