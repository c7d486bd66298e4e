import numpy as np
import pytest

from protolab.domain.selection import Span
from protolab.services.annotation.context_spectrogram import compute_context_spectrogram
from tests.support.sounds import make_whistle
from tests.support.surveys import link_recordings, write_recording


@pytest.mark.parametrize("band", [(), (1300, 2000)])
def test_the_box_encloses_the_sound_within_its_context(project, tmp_path, rng, band):
    path, (start,) = write_recording(tmp_path / "a.wav", rng, make_whistle)
    (recording,) = link_recordings(project.session, path)
    span = Span(recording.id, start, start + 0.6, *band)
    result = compute_context_spectrogram(project.session.media, recording, span)
    left, right, bottom, top = result.box
    x, y = np.divide(np.nonzero(result.levels > 0.9), np.array(result.levels.shape)[:, None])
    assert 0.2 < left <= x.min() and x.max() <= right < 0.9
    assert bottom <= y.min() and y.max() <= top
