from functools import partial

import pytest
from readers.samples import read_saved


@pytest.fixture
def read(tmp_path):
    return partial(read_saved, tmp_path)
