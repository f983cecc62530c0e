import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicpm_math.errors import StorageError
from minicpm_math.runs import events as ev
from minicpm_math.runs.files import file_stem
from minicpm_math.runs.journal import JournalReader, JournalWriter
from minicpm_math.runs.records import Message
from minicpm_math.runs.state import Transcript

PIECES = st.lists(st.tuples(st.sampled_from("ab"), st.text(), st.booleans()), max_size=12)


def write(path, pieces):
    writer = JournalWriter(path, 0)
    for call in "ab":
        writer.append(ev.CallQueued(call, "prover", (Message("user", "?"),)), 0)
    for call, text, flush in pieces:
        writer.append(ev.TextArrived(call, "thinking", text, 1), 1)
        if flush:
            writer.write()
    writer.append(ev.CallFinished("a", "stop"), 2)
    return path.read_bytes()


@given(pieces=PIECES)
def test_text_and_tokens_survive_any_batching(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("journal") / "j"
    write(path, pieces)
    state = JournalReader(path).read()
    assert state.tokens == len(pieces)
    for call in "ab":
        assert str(state.calls[call].thinking) == "".join(t for c, t, _ in pieces if c == call)


@given(pieces=PIECES, data=st.data())
def test_a_torn_end_is_dropped_and_written_over(tmp_path_factory, pieces, data):
    path = tmp_path_factory.mktemp("journal") / "j"
    whole = write(path, pieces)
    torn = whole[: data.draw(st.integers(0, len(whole)))]
    path.write_bytes(torn + b"\0" * data.draw(st.integers(0, 3)))
    reader = JournalReader(path)
    reader.read()
    assert reader.offset == torn.rfind(b"\n") + 1
    writer = JournalWriter(path, reader.offset)
    writer.append(ev.Noted("resumed"), 3)
    writer.write()
    assert JournalReader(path).read().notes == ["resumed"]


@given(pieces=PIECES, data=st.data())
def test_any_changed_byte_is_reported_and_left_alone(tmp_path_factory, pieces, data):
    path = tmp_path_factory.mktemp("journal") / "j"
    damaged = bytearray(write(path, pieces))
    damaged[data.draw(st.integers(0, len(damaged) - 2))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(damaged)
    with pytest.raises(StorageError, match="damaged at line"):
        JournalReader(path).read()
    assert path.read_bytes() == damaged


@given(st.lists(st.text(max_size=3).map(lambda t: t * 2000), max_size=8), st.integers(0, 50_000))
def test_a_transcript_is_its_text(pieces, offset):
    transcript = Transcript()
    for piece in pieces:
        transcript.append(piece)
    assert transcript.since(offset) == "".join(pieces)[offset:]


def test_ids_neither_collide_nor_leave_the_folder():
    ids = ["P1", "p1", "../x", "test/algebra/1.json", "0", "题目", "问题", "CON", "x" * 5000]
    stems = [file_stem(name) for name in ids]
    assert len({stem.lower() for stem in stems}) == len(ids)
    assert all(stem.replace("-", "").isalnum() and len(stem) < 60 for stem in stems)
