import io

import numpy as np
from matplotlib.image import imsave

PIXELS = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(8, 8, 3)


def picture(format):
    imsave(file := io.BytesIO(), PIXELS, format=format)
    return file.getvalue()
