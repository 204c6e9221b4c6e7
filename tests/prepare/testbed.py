"""All that the test bed needs from the network. Without root there is no test bed, and its tests skip."""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.prepare import _machine_images, _runtime_image, _wheel_index


def prepare():
    if os.geteuid() != 0:
        return
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda part: part.prepare(), (_machine_images, _wheel_index)))
    _runtime_image.prepare()
