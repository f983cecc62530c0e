from hypothesis import given
from hypothesis import strategies as st

from minicpm_math.simulator.model import Script
from minicpm_math.simulator.tokenizer import THOUGHT_END, decode, encode, parse, render
from minicpm_math.simulator.turn import remaining

prose = st.text("ab c\n<é$", max_size=60)
scripts = st.builds(
    Script, thinking=prose, answer=prose.map("A".__add__), filler=st.integers(0, 40)
)
HINT = "\n\nWait, a hint: TRY SMALL CASES."


def written(script, prefix="", tokens=10**6):
    turn = remaining(script, prefix)
    return turn.text(0, min(tokens, turn.length))


@given(st.text() | prose)
def test_tokenizer_is_reversible(text):
    assert decode(encode(text)) == text
    assert all(0 <= token < 2**31 for token in encode(text))


def test_prose_is_near_four_characters_a_token():
    text = "Suppose that $n < 7$ is even.\nThen $n = 2k$ for some integer $k$, as claimed.\n" * 9
    assert 3.5 < len(text) / len(encode(text)) <= 4


def test_template_round_trip():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "1+1?\n"}]
    assert parse(render(messages) + "Two") == (messages, "<think>\nTwo")


@given(scripts, st.lists(st.integers(1, 30), max_size=5))
def test_a_turn_cut_anywhere_goes_on_from_there(script, cuts):
    text = ""
    for tokens in cuts:
        text += written(script, text, tokens)
    assert text + written(script, text) == written(script)


@given(st.integers(0, 50), st.integers(0, 50), st.integers(0, 50))
def test_hints_do_not_move_the_place(first, second, third):
    script = Script(thinking="So it is even.", answer="Done.", filler=200)
    text = ""
    for tokens, hint in (first, HINT), (second + 7, HINT), (third, ""):
        text += written(script, text, tokens) + hint
    assert (text + written(script, text)).replace(HINT, "") == written(script)


def test_a_thought_closed_early_gets_the_forced_answer():
    script = Script(thinking="Hm.", answer="Whole.", forced_answer="Forced, sadly.", filler=50)
    closed = written(script, tokens=20) + HINT + THOUGHT_END
    assert written(script, closed) == "Forced, sadly."
    assert written(script, closed + "Forc") == "ed, sadly."
    assert written(script, closed + "My write-up:\n") == "Forced, sadly."
    assert written(script, written(script).removesuffix("Whole.")) == "Whole."
    assert written(script, THOUGHT_END) == "Whole."


def test_a_loop_never_ends_and_continues_in_step():
    script = Script(thinking="Start. ", loop="Again and again. ", answer="Out.")
    text = written(script, tokens=33)
    text += written(script, text, 500)
    assert ("Start. " + "Again and again. " * 200).startswith(text)
    assert written(script, text + THOUGHT_END) == "Out."


def test_padding_gives_an_exact_length_and_ids_spell_the_text():
    turn = remaining(Script(thinking="So.", answer=r"\boxed{7}").padded(128_000), "")
    assert turn.length == 128_000
    assert decode(turn.ids(5, 128_000)) == turn.text(5, 128_000)
