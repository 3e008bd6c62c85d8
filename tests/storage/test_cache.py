import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from echo_cpu.storage.cache import Cache

BLOCK = [np.zeros(5000, np.float32)]


@pytest.fixture(autouse=True)
def room_for_four(home, monkeypatch):
    monkeypatch.setenv("ECHO_CPU_CACHE_GB", "0.0001")


def test_the_cache_is_bounded_and_gives_up_old_sound_first():
    Cache().put("chunk", "first", BLOCK)
    for number in range(10):
        (cache := Cache()).put("sound", str(number), BLOCK)
        os.utime(cache.folder / f"{number}.sound", (number, number))
        assert sum(path.stat().st_size for path in cache.folder.iterdir()) <= 100_000
    assert cache.get("chunk", "first") and cache.get("sound", "9") and not cache.get("sound", "0")


def test_work_that_outgrows_it_keeps_the_part_that_fits_and_every_chunk():
    cache = Cache()
    for number in range(10):
        cache.put("sound", str(number), BLOCK)
    assert sorted(path.stem for path in cache.folder.iterdir()) == ["0", "1", "2", "3"]
    cache.put("chunk", "late", BLOCK)
    assert cache.get("chunk", "late")


def test_users_of_one_cache_never_see_a_partial_entry(caplog):
    def churn(_):
        seen = []
        for number in list(range(8)) * 5:
            Cache().put("sound", str(number), [np.full(5000, number, np.float32)])
            if entry := Cache().get("sound", str(number)):
                seen.append(np.array_equal(entry.arrays[0], np.full(5000, number)))
        return seen

    with ThreadPoolExecutor(3) as pool:
        assert all(seen and all(seen) for seen in pool.map(churn, range(3)))
    assert not caplog.records
