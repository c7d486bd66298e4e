import os
import struct
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protolab.audio.io.decode import (
    AudioInfo,
    decode_blocks,
    decode_file,
    decode_span,
    probe_audio,
)
from protolab.common.errors import AudioError
from tests.support.recordings import (
    assert_one_timeline,
    make_sweep,
    make_tone,
    measure_peak_frequency,
)
from tests.support.sounds import DEMO_DIRECTORY, SAMPLE_RATE, encode_audio, write_wav

CODECS = {
    "a.wav": "pcm_s24le",
    "adpcm.wav": "adpcm_ima_wav",
    "a.flac": "flac",
    "a.mp3": "libmp3lame",
    "a.opus": "libopus",
    "a.m4a": "aac",
    "a.aac": "aac",
    "a.aiff": "pcm_s16be",
    "a.caf": "pcm_f32le",
    "a.wma": "wmav2",
    "a.webm": "libopus",
}


@pytest.mark.parametrize("name", CODECS)
def test_codec_preserves_frequency_level_and_duration(tmp_path, name):
    sound = decode_file(encode_audio(tmp_path / name, [make_tone(), make_tone()], CODECS[name]))
    assert measure_peak_frequency(sound) == pytest.approx(440, abs=2)
    assert sound.slice_seconds(0.3, 0.7).peak_amplitude == pytest.approx(0.5, abs=0.03)
    assert sound.duration_seconds == pytest.approx(1, abs=0.07)
    assert sound.lost_seconds == 0


@pytest.mark.parametrize("name", CODECS)
def test_probe_blocks_and_spans_agree_with_full_decode(tmp_path, name):
    assert_one_timeline(encode_audio(tmp_path / name, make_sweep(6), CODECS[name]))


def test_span_past_the_end_is_empty(tmp_path):
    assert len(decode_span(write_wav(tmp_path / "a.wav", make_tone()), 5, 6).samples) == 0


def test_audio_of_a_video_is_decoded(tmp_path):
    path = encode_audio(tmp_path / "a.mp4", make_tone(), "aac", with_video=True)
    assert measure_peak_frequency(decode_file(path)) == pytest.approx(440, abs=2)


def test_default_track_is_preferred_to_the_first(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono") for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default
        for stream, frequency_hz in zip(streams, (440, 880), strict=True):
            samples = make_tone(frequency_hz)[None].astype(np.float32)
            frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, 0
            container.mux(stream.encode(frame))
    assert measure_peak_frequency(decode_file(tmp_path / "a.mkv")) == pytest.approx(880, abs=2)


@pytest.fixture
def stereo_path(tmp_path):
    return encode_audio(tmp_path / "a.flac", [make_tone(440, 2), make_tone(880, 2)], "flac")


def test_probe_reports_channel_count(stereo_path):
    assert probe_audio(stereo_path) == AudioInfo(2.0, SAMPLE_RATE, 2)


@pytest.mark.parametrize(("channel", "expected_hz"), [(1, 440), (2, 880)])
def test_channel_is_selected_by_every_function(stereo_path, channel, expected_hz):
    sounds = [
        decode_file(stereo_path, channel=channel),
        decode_span(stereo_path, 1, 2, channel=channel),
        *decode_blocks(stereo_path, channel=channel),
    ]
    assert [measure_peak_frequency(sound) for sound in sounds] == [expected_hz] * 3


@pytest.mark.parametrize("channel", [0, 3])
def test_absent_channel_is_refused(stereo_path, channel):
    with pytest.raises(AudioError, match=f"2 channels, so there is no channel {channel}"):
        decode_span(stereo_path, 0, 1, channel=channel)


def test_span_has_the_same_downmix_as_full_decode(tmp_path):
    sweep, hum = make_sweep(4), make_tone(50, 4)
    polarity = np.where(np.arange(len(sweep)) < len(sweep) * 0.6, 1, -1)
    channels = [sweep + hum, polarity * sweep + hum]
    assert_one_timeline(encode_audio(tmp_path / "a.wav", channels, "pcm_f32le"), tolerance=0)


def test_six_channel_rf64_with_one_active_channel(tmp_path):
    channels = np.zeros((6, SAMPLE_RATE))
    channels[4] = make_tone()
    path = encode_audio(tmp_path / "a.wav", channels, "pcm_s24le", options={"rf64": "always"})
    assert path.read_bytes().startswith(b"RF64")
    assert measure_peak_frequency(assert_one_timeline(path)) == 440


def test_non_finite_samples_become_silence(tmp_path):
    samples = make_tone()
    samples[100:103] = np.nan, np.inf, -np.inf
    assert not decode_file(write_wav(tmp_path / "a.wav", samples)).samples[100:103].any()


def test_time_does_not_drift_over_an_hour(tmp_path):
    samples = np.zeros(3600 * 1000, np.float32)
    samples[3540 * 1000] = 1
    span = decode_span(write_wav(tmp_path / "a.wav", samples, 1000), 3539, 3541)
    assert span.samples.argmax() == 1000


@pytest.mark.skipif(os.name == "nt", reason="Windows does not allow a colon in a file name")
def test_colon_in_a_relative_name_is_not_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "take:1.wav", make_tone())
    assert decode_file("take:1.wav").duration_seconds == 1


def test_playlist_is_not_followed(tmp_path):
    write_wav(tmp_path / "private.wav", make_tone())
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(AudioError, match="not a sound file"):
        decode_file(tmp_path / "list.wav")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"not audio", "not a sound file"), (None, "no such")]
)
def test_unreadable_file_error_names_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(AudioError, match=cause):
        decode_file(tmp_path / "a.wav")


def test_file_without_samples_is_refused(tmp_path):
    with pytest.raises(AudioError, match="no samples"):
        decode_file(write_wav(tmp_path / "a.wav", []))


def test_unsupported_sample_rate_is_refused(tmp_path):
    with pytest.raises(AudioError, match="sample rate, 10 Hz"):
        decode_file(write_wav(tmp_path / "a.wav", np.zeros(100), 10))


@pytest.mark.parametrize("is_finalized", [True, False])
def test_overlong_clip_is_refused_without_being_loaded(tmp_path, is_finalized):
    path, data_size = write_wav(tmp_path / "a.wav", [], 8000), 601 * 8000 * 4
    if is_finalized:
        path.write_bytes(path.read_bytes()[:40] + struct.pack("<I", data_size))
    os.truncate(path, 44 + data_size)
    tracemalloc.start()
    try:
        with pytest.raises(AudioError, match="longer than 10 minutes"):
            decode_file(path)
        assert tracemalloc.get_traced_memory()[1] < data_size / 20
    finally:
        tracemalloc.stop()


def test_clip_at_the_duration_limit_is_accepted(tmp_path):
    assert decode_file(write_wav(tmp_path / "a.wav", make_tone()), 1).duration_seconds == 1


def test_rewritten_file_is_not_read_from_a_stale_index(tmp_path):
    path = encode_audio(tmp_path / "a.mp3", make_sweep(3), "libmp3lame")
    assert probe_audio(path).duration_seconds == 3
    assert probe_audio(encode_audio(path, make_sweep(2), "libmp3lame")).duration_seconds == 2


@settings(max_examples=60)
@given(data=st.data())
def test_corrupt_header_gives_audio_or_an_audio_error(tmp_path_factory, data):
    content = bytearray(next(DEMO_DIRECTORY.rglob("bd_haus.flac")).read_bytes())
    for index in data.draw(st.lists(st.integers(0, 200), max_size=5)):
        content[index] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.mktemp("damaged") / "a.flac"
    path.write_bytes(content[: data.draw(st.integers(0, len(content)))])
    try:
        sound = decode_file(path)
    except AudioError as error:
        assert str(error)
    else:
        assert np.isfinite(sound.samples).all()
        assert probe_audio(path).duration_seconds == sound.duration_seconds
