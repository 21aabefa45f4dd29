"""Sharing the processor among tenants.

Threads take turns at the interpreter, so a tenant with sixteen requests under way would get sixteen shares to
another's one. While there is another, a tenant starts a further request only if the processor has time to spare.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

# A tenant counts as present for this long after its request came.
_PRESENT_SECONDS = 2
_GLANCE_SECONDS = 0.004
# So that a long request holds up none of its tenant's short ones.
_MOST_GLANCES = 25


class _Tenant:
    def __init__(self) -> None:
        self.door, self.all_done, self.running = asyncio.Lock(), asyncio.Event(), 0


class Pacing:
    def __init__(self) -> None:
        self._tenants: WeakValueDictionary[str, _Tenant] = WeakValueDictionary()
        # The last two tenants that came, and when.
        self._latest = self._before = ("", -float(_PRESENT_SECONDS))

    @asynccontextmanager
    async def turn(self, namespace: str) -> AsyncIterator[None]:
        if self._latest[0] != namespace:
            self._before = self._latest
        self._latest = namespace, time.monotonic()
        tenant = self._tenants.setdefault(namespace, _Tenant())
        async with tenant.door:
            for _ in range(_MOST_GLANCES):
                if not (tenant.running and self._has_company(namespace) and await _stays_busy(tenant)):
                    break
            tenant.running += 1
            tenant.all_done.clear()
        try:
            yield
        finally:
            tenant.running -= 1
            if not tenant.running:
                tenant.all_done.set()

    def _has_company(self, namespace: str) -> bool:
        _, came = self._before if self._latest[0] == namespace else self._latest
        return time.monotonic() - came < _PRESENT_SECONDS


async def _stays_busy(tenant: _Tenant) -> bool:
    began, used = time.monotonic(), time.process_time()
    with suppress(TimeoutError):
        await asyncio.wait_for(tenant.all_done.wait(), _GLANCE_SECONDS)
    return time.process_time() - used > (time.monotonic() - began) / 4
