"""Remakes docs/images/dashboard.png: python -m tests.web.dashboard.screenshot"""

import tempfile
from pathlib import Path

import pgmemory
from pgmemory.embedded import EmbeddedServer
from tests.web.dashboard import sample
from tests.web.dashboard.running import chromium, dashboard

PICTURE = Path(__file__).parents[3] / "docs" / "images" / "dashboard.png"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # under root, the server runs as another account
        server = EmbeddedServer(Path(scratch) / "memory")
        try:
            with pgmemory.connect(server.start(), namespace="travel-desk", embedder=None) as store:
                sample.fill(store)
                with dashboard(store.url, store.namespace) as address, chromium() as browser:
                    page = browser.new_page(viewport={"width": 1240, "height": 1000}, device_scale_factor=1.5)
                    page.goto(address)
                    charts = page.locator("#handoffs").bounding_box()
                    height = charts["y"] + charts["height"] + 13
                    page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1240, "height": height})
        finally:
            server.stop()


if __name__ == "__main__":
    main()
