import shutil
from contextlib import closing

from protolab.storage.cache import Cache


def test_oldest_values_are_evicted_at_the_limit(tmp_path):
    with closing(Cache(tmp_path, limit_bytes=1_000_000)) as cache:
        for number in range(300):
            cache.put({str(number): bytes(10_000)})
        assert cache.get("0") is None and cache.get("299") == bytes(10_000)
    assert (tmp_path / "cache/cache.sqlite").stat().st_size < 1_200_000


def test_damaged_file_is_replaced(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/cache.sqlite").write_bytes(b"junk" * 5000)
    with closing(Cache(tmp_path)) as cache:
        assert cache.get("a") is None
        cache.put({"a": b"b"})
        assert cache.get("a") == b"b"


def test_cache_works_again_after_its_directory_is_deleted(tmp_path):
    with closing(Cache(tmp_path)) as cache:
        cache.put({"a": b"b"})
        shutil.rmtree(tmp_path / "cache")
        cache.put({"first": b"may be lost"})
        cache.put({"c": b"d"})
        assert cache.get("c") == b"d"
