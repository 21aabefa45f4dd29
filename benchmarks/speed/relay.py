"""A TCP relay in front of a local server, which counts round trips and can add to each."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import quote, urlencode

from psycopg.conninfo import conninfo_to_dict


class Relay:
    def __init__(self, url: str, delay: float = 0) -> None:
        server = conninfo_to_dict(url)
        self._server = f"{server['host']}/.s.PGSQL.{server['port']}"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._delay = delay
        port = self._listener.getsockname()[1]
        settings = {"host": "127.0.0.1", "port": port, "sslmode": "disable", "gssencmode": "disable"}
        self.url = f"postgresql:///?{urlencode(server | settings, quote_via=quote)}"
        self.round_trips = 0
        # The next reply that holds these bytes is lost, with its connection.
        self.lose: bytes | None = None
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        answered = threading.Event()
        with client, socket.socket(socket.AF_UNIX) as server, suppress(OSError):
            server.connect(self._server)
            threading.Thread(target=self._forward, args=(client, server, answered), daemon=True).start()
            while (reply := server.recv(65536)) and not (self.lose and self.lose in reply):
                answered.set()
                client.sendall(reply)
            if reply:
                self.lose = None
            client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client: socket.socket, server: socket.socket, answered: threading.Event) -> None:
        with suppress(OSError):
            while request := client.recv(65536):
                if answered.is_set():  # otherwise it is more of the same request
                    answered.clear()
                    self.round_trips += 1
                    time.sleep(self._delay)
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)
