"""A hip-python program that knows nothing of memkind. It uploads the lower rows of a pinned image."""

import numpy as np
from hip import hip

image, tile = np.arange(256, dtype=np.uint8).reshape(16, 16), np.zeros((4, 8), np.uint8)
hip.hipHostRegister(image, image.nbytes, 0)
_, gpu = hip.hipMalloc(tile.nbytes)
(status,) = hip.hipMemcpy2D(gpu, 8, image[2:], 16, 8, 4, hip.hipMemcpyKind.hipMemcpyDefault)
hip.hipMemcpy(tile, gpu, tile.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost)
hip.hipHostUnregister(image)
print(status.name, "right" if (tile == image[2:6, :8]).all() else "wrong")
