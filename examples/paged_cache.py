"""Offloads the pages of a language model's cache to the host, and brings them back to other pages.

    memkind emulate 7.2.4 examples/paged_cache.py

The cache holds a key and a value for each layer. One call moves all of them for a request's scattered pages.
"""

import numpy as np
from plain_hip import device_array, new_stream

import memkind

LAYERS, GPU_PAGES, HOST_PAGES, PAGE_ITEMS = 2, 256, 1024, 128
REQUEST_PAGES = 100


def main() -> int:
    random, stream = np.random.default_rng(0), new_stream()
    before = random.random((LAYERS, 2, GPU_PAGES, PAGE_ITEMS)).astype(np.float16)
    cache = device_array(before.shape, before.itemsize)
    memkind.copy(cache, before)
    by_page = cache.transpose(2, 0, 1, 3)  # copy_blocks indexes the first axis

    shuffled = random.permutation(GPU_PAGES)
    old_pages, new_pages = shuffled[:REQUEST_PAGES], shuffled[-REQUEST_PAGES:]
    slots = random.permutation(HOST_PAGES)[:REQUEST_PAGES]

    # A server pins its pool once, and stays inside this block for as long as it runs.
    with memkind.pinned(np.empty((HOST_PAGES, *by_page.shape[1:]), before.dtype)) as pool:
        offload = memkind.copy_blocks(
            pool, by_page, dst_index=slots, src_index=old_pages, stream=stream, blocking=False
        )
        offload.wait()  # from here on, the old pages can serve another request
        memkind.copy_blocks(by_page, pool, dst_index=new_pages, src_index=slots, stream=stream)

    expected, after = before.copy(), np.empty_like(before)
    expected[:, :, new_pages] = before[:, :, old_pages]
    memkind.copy(after, cache)
    is_right = np.array_equal(after, expected)
    print(f"{REQUEST_PAGES} pages went to the host and back in two calls: {'right' if is_right else 'WRONG'}")
    return not is_right


if __name__ == "__main__":
    raise SystemExit(main())
