"""A dedicated thread pool for routes that run Argon2.

Each hash takes one core and 64 MB. A flood of attempts queues here, and leaves the shared request threads free.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps

from fastapi import Response

_executor = ThreadPoolExecutor(max_workers=2, thread_name_prefix="passwords")


def run_in_hashing_pool[**P](route: Callable[P, Response]) -> Callable[P, Awaitable[Response]]:
    @wraps(route)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> Response:
        return await asyncio.wrap_future(_executor.submit(route, *args, **kwargs))

    return wrapper
