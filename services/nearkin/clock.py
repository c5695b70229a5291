"""Times for events that come without one."""

import threading
import time

_lock = threading.Lock()
_last = 0


def stamps(count: int) -> range:
    """Microseconds since 1970, each later than all that this process gave before: of two writes, the second wins."""
    global _last
    with _lock:
        first = max(_last + 1, time.time_ns() // 1000)
        _last = first + count - 1
    return range(first, first + count)
