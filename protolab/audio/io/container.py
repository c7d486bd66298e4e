"""Opening the audio track of a file through PyAV, which is imported on first use."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, BinaryIO, cast

from protolab.audio.io.header_repair import find_data_size_patch
from protolab.audio.io.source import AudioSource, SourceView
from protolab.common.errors import AudioError

if TYPE_CHECKING:
    from av import AudioStream, Packet
    from av.container import InputContainer

type AudioPacket = Packet[AudioStream]

# Without these lists, a playlist named .wav would be followed to other files or to the network.
_OPEN_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,caf,au,flac,mp3,aac,ac3,eac3,ogg,mov,matroska,asf,avi,"
    "amr,wv,ape,tta,mpeg,mpegts,flv",
    "protocol_whitelist": "file",
}
_WAV_SUFFIXES = (".wav", ".wave", ".bwf", ".rf64", ".w64")


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Re-raise operating-system and FFmpeg errors as `AudioError`."""
    import av

    try:
        yield
    except OSError as error:
        raise AudioError((error.strerror or str(error)).lower()) from error
    except av.FFmpegError as error:
        raise AudioError("it is damaged, or not a sound file that ProtoLab reads") from error


class AudioTrack:
    """The default audio stream of an open source. Not thread-safe."""

    def __init__(self, source: AudioSource) -> None:
        self.source = source
        self._resources = ExitStack()
        self._options = dict(_OPEN_OPTIONS)
        if source.path.suffix.lower() in _WAV_SUFFIXES:
            # Probing 16-bit samples for an embedded surround stream takes longer than reading them.
            self._options["max_probe_packets"] = "1"
        self.reopen()
        if self.format_name == "aac":
            # The parser numbers packets contiguously, hiding the bytes that the demuxer skips.
            self._options["fflags"] = "+noparse"
            self.reopen()

    def reopen(self) -> None:
        """Return to the first packet with a new decoder, which seeking does not guarantee."""
        self.close()
        with ExitStack() as resources:
            file = resources.enter_context(self.source.path.open("rb"))
            self.container = resources.enter_context(self._open_container(file))
            self.stream = _select_audio_stream(self.container)
            self._resources = resources.pop_all()
        self.format_name = self.container.format.name.split(",")[0]
        self.codec_name = self.stream.codec_context.name
        self.seconds_per_tick = float(self.stream.time_base or 0)
        self.declared_duration_seconds = (self.stream.duration or 0) * self.seconds_per_tick

    def read_packets(self) -> Iterator[AudioPacket]:
        """Yield the remaining packets, then an empty one that drains the decoder."""
        return self.container.demux(self.stream)

    def get_packet_seconds(self, packet: AudioPacket) -> float:
        """Return the declared duration of `packet`, or else the codec's frame duration."""
        if packet.duration:
            return packet.duration * self.seconds_per_tick
        codec = self.stream.codec_context
        return codec.frame_size / codec.sample_rate if packet.size and codec.sample_rate else 0.0

    def seek_timestamp(self, timestamp_seconds: float) -> bool:
        """Move to a packet near the timestamp. Return whether the demuxer could."""
        return self._seek(int(timestamp_seconds / self.seconds_per_tick), is_byte_offset=False)

    def seek_byte(self, offset: int) -> bool:
        """Move to a byte offset. Return whether the demuxer could."""
        return self._seek(offset, is_byte_offset=True)

    def close(self) -> None:
        self._resources.close()

    def _seek(self, target: int, is_byte_offset: bool) -> bool:
        import av

        try:
            self.container.seek(target, stream=self.stream, unsupported_byte_offset=is_byte_offset)
        except av.FFmpegError, OverflowError:
            return False
        return True

    def _open_container(self, file: BinaryIO) -> InputContainer:
        import av

        source = self.source
        patch = find_data_size_patch(file, source.byte_count) if source.is_whole_file else None
        if source.is_whole_file and patch is None:
            return av.open(str(source.path), "r", options=self._options)
        return av.open(SourceView(file, source, patch), "r", options=self._options)


def _select_audio_stream(container: InputContainer) -> AudioStream:
    """Prefer the default track, then any other that can be decoded."""
    if not container.streams.audio:
        raise AudioError("it has no sound track")
    default_stream = cast("AudioStream | None", container.streams.best("audio"))
    for stream in (default_stream, *container.streams.audio):
        if stream is not None and stream.codec_context is not None:
            return stream
    raise AudioError("its sound is in an encoding that ProtoLab cannot read")
