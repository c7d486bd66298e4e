from contextlib import closing

import pytest

from protolab.storage.document import Document


@pytest.fixture
def document(tmp_path):
    with closing(Document(tmp_path / "prøject 鳥 #1?", create=True)) as opened:
        opened.lock()
        yield opened
